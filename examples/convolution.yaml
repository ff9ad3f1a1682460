# A 3×3 convolution that learns to find a cross in 4×4 images.
# The images are seeded noise of ±1. Half contain a cross, with at most one pixel flipped.
data: {train: convolution.csv, test: convolution-test.csv, label: cross, shape: [4, 4]}
layers:
  - {conv: {kernel: [3, 3]}, units: 1, weights: spin, bias: -7, activation: step}  # 1 where 8 of 9 pixels match
  - {units: 1, weights: 1, bias: -1, activation: step}                             # 1 if any position matches
loss: errors
