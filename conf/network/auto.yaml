# linear with features, a table with a finite model, conv for images, else mlp.
defaults: [conv, mlp, linear, _self_]
name: auto
