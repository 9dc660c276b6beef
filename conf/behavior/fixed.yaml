name: fixed
probabilities: null # one for each action, or a row for each state; uniform if null
