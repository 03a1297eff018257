//! A token bucket that is told the time. It limits the rate of requests and of events.

use std::time::{Duration, Instant};

pub struct Throttle {
    /// The time that one token takes to refill. It is zero if there is no limit.
    interval: Duration,
    /// The time that the whole bucket takes to refill.
    refill_time: Duration,
    /// The time at which the bucket will be full again.
    full_at: Instant,
}

impl Throttle {
    pub fn new(qps: f64, burst: u32, now: Instant) -> Self {
        let interval = if qps > 0.0 {
            Duration::from_secs_f64((1.0 / qps).min(3600.0))
        } else {
            Duration::ZERO
        };
        Self {
            interval,
            refill_time: interval * burst.max(1),
            full_at: now,
        }
    }

    /// Takes a token, and returns when it may be used.
    pub fn take_token(&mut self, now: Instant) -> Instant {
        self.full_at = self.full_at.max(now) + self.interval;
        now + (self.full_at - now).saturating_sub(self.refill_time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let start = Instant::now();
        let turns = |mut throttle: Throttle| {
            [0, 0, 0, 0, 9000].map(|now| {
                (throttle.take_token(start + Duration::from_millis(now)) - start).as_millis()
            })
        };
        assert_eq!(turns(Throttle::new(10.0, 2, start)), [0, 0, 100, 200, 9000]);
        for unlimited in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert_eq!(
                turns(Throttle::new(unlimited, 0, start)),
                [0, 0, 0, 0, 9000]
            );
        }
    }
}
