# The results that the three papers publish.

# Pan et al. 2024, Tables 9 and 10, at horizons 1, 4, 7 and 10. Every column is headed "%".
# `one_step` has Table 9's MAE and MAPE of the ten models, in the order of `rmse`.
metl:
  iron_ore_daily:
    split: "0.8"
    rmse:
      lstm: [11.283, 12.191, 14.834, 17.343]
      cnn: [10.951, 10.283, 14.591, 17.591]
      bilstm: [9.834, 9.683, 13.513, 15.483]
      mcnn: [9.616, 9.432, 13.467, 15.373]
      slstm: [9.432, 8.351, 12.304, 13.261]
      cnn_slstm: [7.621, 6.525, 10.961, 11.461]
      mcnn_slstm: [6.394, 5.525, 9.257, 11.572]
      cnn_slstm_at: [5.525, 5.167, 8.159, 9.528]
      mcnn_slstm_at: [4.373, 4.873, 7.861, 9.112]
      metl: [3.947, 4.474, 5.921, 6.421]
    mape:
      metl: [1.985, 2.173, 3.062, 3.225]
    one_step:
      mae: [8.255, 7.973, 6.912, 6.731, 6.511, 5.471, 4.968, 4.577, 3.509, 2.931]
      mape: [5.891, 5.779, 4.905, 4.698, 4.541, 3.816, 3.161, 2.694, 2.155, 1.985]
  iron_ore_weekly:
    split: "0.7"
    rmse:
      lstm: [11.341, 11.337, 14.373, 17.163]
      cnn: [10.737, 10.413, 14.163, 17.735]
      bilstm: [9.549, 9.481, 13.313, 15.525]
      mcnn: [9.441, 9.313, 13.158, 15.161]
      slstm: [9.333, 8.681, 12.525, 13.358]
      cnn_slstm: [7.43, 6.432, 10.685, 11.681]
      mcnn_slstm: [6.521, 5.913, 9.112, 11.971]
      cnn_slstm_at: [5.91, 5.368, 7.907, 9.857]
      mcnn_slstm_at: [4.571, 4.971, 6.613, 9.647]
      metl: [3.513, 4.297, 5.575, 6.059]
    mape:
      metl: [1.821, 2.122, 2.763, 3.076]
    one_step:
      mae: [8.462, 7.821, 6.688, 6.517, 6.481, 5.297, 5.071, 4.869, 3.671, 2.712]
      mape: [5.937, 5.691, 4.646, 4.551, 4.487, 3.548, 3.261, 2.963, 2.189, 1.821]

# Abu Doush et al. 2024, section 4.4: ranks by RMSE among the six swarms, where the text gives one.
# Group A at splits 0.7 and 0.9, then Group B.
swarm:
  mlp-mfo: [2, 1, 1, 2]
  mlp-gbmfo: [3, 4, 2, 3]
  mlp-rwmfo: [1, 3, 4, 1]
  mlp-pso: [.nan, .nan, .nan, .nan]
  mlp-hho: [.nan, .nan, .nan, .nan]
  mlp-jaya: [.nan, .nan, .nan, .nan]

# The stone paper, section 5: R2 on its private data.
stone:
  dual_lstm: 0.9701
  dual_bilstm: 0.9359
  dual_transformer: 0.9832
  dual_hybrid: 0.9823
