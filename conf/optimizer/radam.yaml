name: radam
beta2: auto
