//! `--kube-api-qps` and `--kube-api-burst`, as a token bucket.

use std::time::Duration;

pub struct Throttle {
    interval: Duration,
    /// How far ahead of the steady rate a burst may run.
    allowance: Duration,
    /// When the bucket is full again.
    full_at: Duration,
}

impl Throttle {
    pub fn new(qps: f64, burst: u32) -> Self {
        let interval = if qps > 0.0 {
            Duration::from_secs_f64((1.0 / qps).min(3600.0))
        } else {
            Duration::ZERO
        };
        Self {
            interval,
            allowance: interval * burst.max(1),
            full_at: Duration::ZERO,
        }
    }

    /// Takes a token, and says when it may be used.
    pub fn turn(&mut self, now: Duration) -> Duration {
        self.full_at = self.full_at.max(now) + self.interval;
        self.full_at.saturating_sub(self.allowance).max(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let turns = |mut throttle: Throttle| {
            [0, 0, 0, 0, 9000].map(|now| throttle.turn(Duration::from_millis(now)).as_millis())
        };
        assert_eq!(turns(Throttle::new(10.0, 2)), [0, 0, 100, 200, 9000]);
        for unlimited in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert_eq!(turns(Throttle::new(unlimited, 0)), [0, 0, 0, 0, 9000]);
        }
    }
}
