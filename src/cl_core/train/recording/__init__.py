"""Records a step, replays it, and checks the replays."""
