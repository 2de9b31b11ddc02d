"""The files of a BIDS data set: EEG, eye tracking, events and their sidecars."""
