"""Running a guarded call: the one procedure behind `job.guard` and every host that runs tools."""
