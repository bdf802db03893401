"""Tables as people and spreadsheets write them. What is ambiguous is refused, never guessed."""
