"""Where a pod would fit: the nodes as arrays, filters, scores and plans. It says nothing."""
