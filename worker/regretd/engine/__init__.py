"""Keyed learners: a batch of events in; decisions, rejections and changes of state out. No I/O and no clock."""
