//! The keys of the queue.

/// What the queue needs to know about a key.
pub trait QueueKey: Ord + Clone {
    /// Tenants take turns, so one tenant's keys cannot starve another's.
    type Tenant: Ord + Clone;

    fn tenant(&self) -> &Self::Tenant;
}
