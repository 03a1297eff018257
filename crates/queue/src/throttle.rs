//! A token bucket that is told the time.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Throttle {
    /// The time that one token takes to refill. It is zero if there is no limit.
    interval: Duration,
    /// The time that the whole bucket takes to refill.
    refill_time: Duration,
    /// The time at which the bucket will be full again. It is `None` until a token is taken.
    full_at: Option<Instant>,
}

impl Throttle {
    pub const UNLIMITED: Self = Self {
        interval: Duration::ZERO,
        refill_time: Duration::ZERO,
        full_at: None,
    };

    /// A rate that is not above zero means no limit.
    pub fn new(per_second: f64, burst: u32) -> Self {
        let interval = if per_second > 0.0 {
            Duration::from_secs_f64((1.0 / per_second).min(3600.0))
        } else {
            Duration::ZERO
        };
        Self {
            interval,
            refill_time: interval * burst.max(1),
            full_at: None,
        }
    }

    pub fn available(&self, now: Instant) -> usize {
        let refilled = self.refill_time.saturating_sub(self.time_until_full(now));
        let tokens = refilled.as_nanos().checked_div(self.interval.as_nanos());
        tokens.map_or(usize::MAX, |tokens| tokens as usize)
    }

    /// Returns when there will be a token, which is `now` if there is one already.
    pub fn next_token(&self, now: Instant) -> Instant {
        now + (self.time_until_full(now) + self.interval).saturating_sub(self.refill_time)
    }

    pub fn take(&mut self, tokens: usize, now: Instant) {
        self.full_at = Some(now + self.time_until_full(now) + self.interval * tokens as u32);
    }

    fn time_until_full(&self, now: Instant) -> Duration {
        self.full_at
            .map_or(Duration::ZERO, |time| time.saturating_duration_since(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let start = Instant::now();
        let turns = |mut throttle: Throttle| {
            [0, 0, 0, 0, 9000].map(|wanted| {
                let wanted = start + Duration::from_millis(wanted);
                let turn = throttle.next_token(wanted);
                assert_eq!(throttle.available(wanted) > 0, turn == wanted);
                assert!(throttle.available(turn) > 0);
                throttle.take(1, turn);
                (turn - start).as_millis()
            })
        };
        assert_eq!(turns(Throttle::new(10.0, 2)), [0, 0, 100, 200, 9000]);
        for unlimited in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert_eq!(turns(Throttle::new(unlimited, 0)), [0, 0, 0, 0, 9000]);
        }
    }
}
