"""Campaigns: the journal, the scheduler, and the stages from search to verdict."""
