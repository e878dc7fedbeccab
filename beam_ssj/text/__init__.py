"""From texts to tokens: normal forms, words and shingles."""
