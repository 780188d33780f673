"""What people do to jobs as a whole: stopping them, halting calls, and erasing runs."""
