# A spec in the syntax of the first release. spec-analysis.json holds that release's counts for it.
data:
  train: spec.csv
  test: spec.csv
  label: kind
  features: [size, mass]
  weight: count
  positive: "yes"
  scale: standard
  levels: 4
  decimal: comma
layers:
  - {units: 2, weights: {bits: 2, range: [-1, 1], endpoint: false}, pattern: [[a, 0], [b, a]], activation: relu, degree: 2}
  - {units: 1, weights: spin, bias: binary, activation: z/2}
loss: mse
penalty: 0.01*w**2
anneal: {steps: 4, time: 2, order: 2}
