# Three species of iris, from the size of their petals.
# Data: R. A. Fisher, "The use of multiple measurements in taxonomic problems" (1936), as scikit-learn ships it.
# Three rows in ten are held out.
data: {train: iris.csv, test: iris-test.csv, label: species, features: [petal_length, petal_width], scale: standard}
layers:
  - {units: 3, weights: {bits: 2, range: [-3, 3]}, bias: {bits: 2, range: [-3, 3]}}  # one output for each species
loss: cross_entropy
