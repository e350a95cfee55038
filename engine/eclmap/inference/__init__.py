"""The linear problem, the Kalman filter, the samplers and leave-one-out scores: arrays in, arrays out."""
