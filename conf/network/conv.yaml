name: conv
channels: auto # for 84 x 84 frames the standard Atari network, else [16]
windows: auto # one for each layer, or chosen from the size of its input
strides: auto
channel_axes: auto # all axes of an observation but its height and width
pad: true # add zeros below and on the right, where the strides would miss the last pixels
hidden: auto
activation: relu
layer_norm: auto
dueling: auto
normalize: true
output_scale: 1.0
