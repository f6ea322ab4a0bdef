"""A whole Game Boy Advance, for the programs that need more of it than its memory's timing."""
