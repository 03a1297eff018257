//! The steps that a history is made of.

use crate::Act;
use http::StatusCode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// The request fails with this status, and has no effect.
    Rejected(StatusCode),
    /// The request never reaches the API server.
    RequestLost,
    /// The request takes effect, but its response never arrives.
    ResponseLost,
}

/// `replica` is 0 or 1. `watch` and `request` pick one of those that exist at the time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Someone other than our controller acts.
    Others(Act),
    /// One watch delivers its next event.
    Deliver {
        replica: usize,
        watch: usize,
    },
    /// One watch fails, and has to list again.
    BreakWatch {
        replica: usize,
        watch: usize,
    },
    /// The replica plans, and sends its requests.
    Send(usize),
    /// The API server handles one request.
    Serve {
        replica: usize,
        request: usize,
        fault: Fault,
    },
    /// The result of a request that has been handled reaches the replica.
    Respond {
        replica: usize,
        request: usize,
    },
    /// The replica runs without lag or faults until it has nothing to do.
    RunFreely(usize),
    /// The replica tries to take or renew the Lease. A slow response arrives only with its next try.
    Elect {
        replica: usize,
        fault: Fault,
        is_slow: bool,
    },
    Restart {
        replica: usize,
        gracefully: bool,
    },
    /// The scheduler does one cycle, unless it is stopped. `choice` picks among the results that the groups allow.
    RunScheduler {
        choice: usize,
    },
    /// The scheduler takes a pod that its group can do without, for a more urgent one. The number picks the pod.
    Preempt(usize),
    /// Stops the scheduler, or starts it again.
    ToggleScheduler,
    /// etcd is restored from a backup that was taken this many changes ago.
    Restore {
        changes_back: usize,
    },
    /// Switches the rules for Fleets and Pipelines off or on.
    ToggleRules,
    ToggleWebhook,
    /// Switches `partialGangTimeout` on or off.
    ToggleEviction,
    /// Meanwhile the kubelets stop the pods that were deleted, and the scheduler does a cycle.
    Wait {
        millis: u64,
    },
}
