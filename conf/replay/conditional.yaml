mean: conditional
