//! The one-thread runtime, which batches its wake-ups while events keep coming.
//!
//! Waking for a single event costs several times what handling it does. So in a steady stream of work, or of events
//! that need none, the thread naps before it looks for more, as a network card coalesces interrupts.

use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A pod's grouping takes three wake-ups, but only the first can follow a nap for noise.
const BUSY_NAP: Duration = Duration::from_millis(15);
const NOISE_NAP: Duration = Duration::from_millis(30);
/// Both are more than a lone pod causes, so that one never waits for a nap of its own making.
const PROMPT_WAKES: u32 = 24;
const PROMPT_NOISE: u32 = 6;
/// No event for this long ends a stream.
const QUIET: Duration = Duration::from_millis(10);

struct Stream {
    wakes: u32,
    /// Events in a row that needed no work.
    noise: u32,
    has_new_noise: bool,
    idle_since: Instant,
}

#[derive(Clone)]
pub struct Pace(Arc<Mutex<Stream>>);

impl Pace {
    pub fn note_event(&self, is_noise: bool) {
        let mut stream = self.0.lock();
        stream.noise = if is_noise { stream.noise.saturating_add(1) } else { 0 };
        stream.has_new_noise = is_noise;
    }

    fn before_waiting(&self) {
        let mut stream = self.0.lock();
        if std::mem::take(&mut stream.has_new_noise) && stream.noise >= PROMPT_NOISE {
            std::thread::sleep(NOISE_NAP);
            stream.wakes = 0;
        } else if stream.wakes >= PROMPT_WAKES {
            std::thread::sleep(BUSY_NAP);
        }
        stream.idle_since = Instant::now();
    }

    fn after_waiting(&self) {
        let mut stream = self.0.lock();
        stream.wakes = if stream.idle_since.elapsed() >= QUIET { 0 } else { stream.wakes.saturating_add(1) };
    }
}

pub fn new() -> std::io::Result<(tokio::runtime::Runtime, Pace)> {
    let pace =
        Pace(Arc::new(Mutex::new(Stream { wakes: 0, noise: 0, has_new_noise: false, idle_since: Instant::now() })));
    let (before, after) = (pace.clone(), pace.clone());
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder
        .enable_all()
        .on_thread_park(move || before.before_waiting())
        .on_thread_unpark(move || after.after_waiting());
    Ok((builder.build()?, pace))
}
