name: linear
init: null # the starting theta; if null, uniform on [-init_range, init_range]
init_range: 2.0
