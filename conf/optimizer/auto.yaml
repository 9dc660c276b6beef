# radam with agent=pqn, else adam.
name: auto
beta2: auto
