//! Divides a role's pods into segments by their index.
//!
//! A plan never sees a pod's index, so that identical pods are still only counted.
//! It says how to derive a segment from an index, and each pod is then labelled with its own.

use std::ops::Range;

/// Every so many pods of a role, which are scheduled together and may have to share a domain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segments {
    /// The number of pods in a segment. Only the first and the last may have another.
    pub size: u32,
    /// Each replica has indexes of its own, and so segments of its own.
    pub are_per_replica: bool,
    /// The indexes that the pods have.
    indexes: Range<u32>,
    /// How many pods share one index. It divides `size`.
    pods_per_index: u32,
    /// The segments are counted from this index. A lower one is in the first segment too.
    origin: u32,
}

impl Segments {
    /// A role has at most this many segments, because a scheduler may need an item in the group for each.
    pub const MAX_PER_ROLE: u32 = 10_000;

    /// Divides `pods` pods, whose indexes begin at `first_index`. `size` must be a multiple of `pods_per_index`.
    /// `has_leader` says that the first index belongs to a leader, which may be an extra member of the first segment.
    pub(crate) fn new(
        size: u32,
        pods: u32,
        first_index: u32,
        pods_per_index: u32,
        has_leader: bool,
    ) -> Self {
        let end = first_index.saturating_add(pods / pods_per_index);
        let origin = match pods % size {
            0 => first_index,
            1 if has_leader && pods > size => first_index.saturating_add(1),
            // The pods before the first index are in another role, but complete the first segment.
            _ if first_index < size && end.is_multiple_of(size) => 0,
            _ => first_index,
        };
        Self {
            size,
            are_per_replica: false,
            indexes: first_index..end,
            pods_per_index,
            origin,
        }
    }

    /// Returns the number of the segment that a pod of this index is in. The first has the number 0.
    pub fn number_of(&self, index: u32) -> u32 {
        index.saturating_sub(self.origin) / self.indexes_per_segment()
    }

    /// Returns the number of pods that are divided, which are those of one replica if each has its own segments.
    pub fn pods(&self) -> u32 {
        (self.indexes.end - self.indexes.start).saturating_mul(self.pods_per_index)
    }

    pub fn count(&self) -> u32 {
        self.count_for(self.pods())
    }

    /// Returns how many segments it takes, from the first, to have this many pods.
    pub fn count_for(&self, pods: u32) -> u32 {
        let indexes = pods.min(self.pods()).div_ceil(self.pods_per_index);
        let last = indexes.checked_sub(1);
        last.map_or(0, |last| self.number_of(self.indexes.start + last) + 1)
    }

    /// Returns the number of pods in one segment.
    pub fn size_of(&self, number: u32) -> u32 {
        let start_of = |number: u32| {
            let offset = number.saturating_mul(self.indexes_per_segment());
            self.origin.saturating_add(offset).min(self.indexes.end)
        };
        let start = if number == 0 {
            self.indexes.start
        } else {
            start_of(number)
        };
        let indexes = start_of(number.saturating_add(1)).saturating_sub(start);
        indexes.saturating_mul(self.pods_per_index)
    }

    /// Returns whether every segment has `size` pods, apart from a leader.
    pub(crate) fn are_even(&self) -> bool {
        let before_origin = self.origin.saturating_sub(self.indexes.start);
        self.pods()
            .saturating_sub(before_origin)
            .is_multiple_of(self.size)
    }

    fn indexes_per_segment(&self) -> u32 {
        self.size / self.pods_per_index
    }
}

#[cfg(test)]
mod tests {
    use super::Segments;

    #[test]
    fn the_sizes_and_counts_are_those_of_the_pods_that_get_each_number() {
        for (size, pods, first_index, has_leader) in (1..6).flat_map(|size| {
            (1..14).flat_map(move |pods| {
                [(0, false), (0, true), (1, false), (7, false)]
                    .map(|(first, led)| (size, pods, first, led))
            })
        }) {
            let segments = Segments::new(size, pods, first_index, 1, has_leader);
            let numbers: Vec<_> = (first_index..first_index + pods)
                .map(|index| segments.number_of(index))
                .collect();
            assert_eq!(numbers[0], 0, "{segments:?}");
            for (position, number) in numbers.iter().enumerate() {
                let members = numbers.iter().filter(|other| *other == number).count();
                assert_eq!(segments.size_of(*number) as usize, members, "{segments:?}");
                assert_eq!(
                    segments.count_for(position as u32 + 1),
                    number + 1,
                    "{segments:?}"
                );
            }
        }
    }
}
