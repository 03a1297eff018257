//! Gives a task a thread of its own, so that it does not depend on how busy the main thread is.

use tokio::runtime::Handle;

/// Starts a runtime on a new thread, which lasts as long as the process.
pub fn start_runtime(name: &str) -> std::io::Result<Handle> {
    let runtime = crate::single_thread_runtime()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name(name.into())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}
