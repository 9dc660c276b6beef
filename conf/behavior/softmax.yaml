name: softmax
temperature: 1.0
