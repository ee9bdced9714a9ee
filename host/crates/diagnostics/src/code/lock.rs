//! The run lock.

codes! {
    UNAVAILABLE = "lock.unavailable", Failure, "The Lease that serves as the run lock cannot be written. Grant the permissions that the hint lists, or choose another namespace with `--lock-namespace`. Nothing was changed.";
    TIMEOUT = "lock.timeout", Failure, "Another run held the lock for longer than the server's `lock_acquire_timeout`. Nothing was changed; try again when that run has ended.";
    LOST = "lock.lost", Failure, "Another run took the lock, because this one could not renew it in time. This run stopped writing; the next one finishes its work.";
    UNRENEWED = "lock.unrenewed", Failure, "The lock could not be renewed for ten minutes, or the permission to renew it is missing, so the run could not safely write. Run again once the API server accepts the renewal.";
    PAUSED = "lock.paused", Warning, "Renewing the lock fails, as it does while the API server restarts. No new write begins until it works again.";
    LEFT = "lock.left", Warning, "The lock could not be freed. The next run takes it over after 12 seconds.";
}
