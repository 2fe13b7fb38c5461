"""Training. The plain path is here, in torch alone; fast/ has the optional speed tricks."""
