//! Works out what a gang's roles can use at one time, given that some start only after others have finished.

use crate::gang::GangRole;
use crate::quantity::Quantity;
use crate::usage::Usage;
use std::collections::{BTreeMap, VecDeque};

/// Returns what the current stage uses, and the most that any roles which can run together use of each resource.
/// `usages` has one item for each role.
pub(super) fn current_and_peak(roles: &[GangRole<'_>], usages: &[Usage]) -> (Usage, Usage) {
    let order = Order::of(roles);
    let (mut current_stage, mut peak) = (Usage::default(), Usage::default());
    for (usage, earlier_roles) in usages.iter().zip(&order.finished_before) {
        peak.add(usage, 1);
        if !earlier_roles.contains(&true) {
            current_stage.add(usage, 1);
        }
    }
    if current_stage == peak {
        return (current_stage, peak);
    }
    let pods = order.peak(
        usages
            .iter()
            .map(|usage| Quantity::whole(usage.pods.into())),
    );
    peak.pods = pods.rounded_up().try_into().unwrap_or(u32::MAX);
    for (name, amount) in &mut peak.total.requests {
        *amount = order.peak(
            usages
                .iter()
                .map(|usage| usage.total.requests.get(name).copied().unwrap_or_default()),
        );
    }
    for (name, amount) in &mut peak.total.limits {
        *amount = order.peak(
            usages
                .iter()
                .map(|usage| usage.total.limits.get(name).copied().unwrap_or_default()),
        );
    }
    (current_stage, peak)
}

struct Order {
    /// `finished_before[later][earlier]` says that `earlier` still has pods, and finishes before `later` starts.
    finished_before: Vec<Vec<bool>>,
}

impl Order {
    fn of(roles: &[GangRole<'_>]) -> Self {
        let mut finished_before: Vec<Vec<bool>> = Vec::new();
        for (position, role) in roles.iter().enumerate() {
            let mut earlier_roles = vec![false; position];
            if !role.is_current() && role.counts.live == 0 {
                // A role starts after each role that it waits for, and so after all that finished before those.
                for &awaited in &role.role.after {
                    for (is_earlier, inherited) in
                        earlier_roles.iter_mut().zip(&finished_before[awaited])
                    {
                        *is_earlier |= inherited;
                    }
                }
                for &awaited in &role.role.after_finished {
                    earlier_roles[awaited] = !roles[awaited].is_finished();
                }
            }
            finished_before.push(earlier_roles);
        }
        Self { finished_before }
    }

    /// Returns the largest sum of `amounts` over roles of which none has to finish before another starts.
    ///
    /// A role can take over what an earlier role has freed. So the peak is the total, less all that can be handed on.
    /// That is Dilworth's theorem with weights, and the most that can be handed on is a maximum flow.
    fn peak(&self, amounts: impl Iterator<Item = Quantity>) -> Quantity {
        let mut flow = Flow {
            unclaimed: amounts.collect(),
            handed_on: vec![BTreeMap::new(); self.finished_before.len()],
            is_exhausted: vec![false; self.finished_before.len()],
        };
        let mut peak = Quantity::default();
        for (role, mut needed) in flow.unclaimed.clone().into_iter().enumerate() {
            while !needed.is_zero()
                && let Some(amount) = flow.take_over(role, needed, self)
            {
                needed = needed.saturating_sub(amount);
            }
            peak = peak + needed;
        }
        peak
    }
}

/// Who takes over how much of what each role frees. Each list has one item for each role.
struct Flow {
    /// What no later role has taken over yet.
    unclaimed: Vec<Quantity>,
    /// What each later role has taken over.
    handed_on: Vec<BTreeMap<usize, Quantity>>,
    /// A search has found that nothing more can be had from the role, which then stays so.
    is_exhausted: Vec<bool>,
}

impl Flow {
    /// Lets `role` take over up to `needed` from an earlier role. Returns the amount, or `None` if nothing is left for it.
    ///
    /// A role that has taken that role's amount already may be moved to another that it can take from.
    fn take_over(&mut self, role: usize, needed: Quantity, order: &Order) -> Option<Quantity> {
        // Each giver that the search reaches has the taker that reached it. Each taker has the giver that it would leave.
        let mut taker_of: BTreeMap<usize, usize> = BTreeMap::new();
        let mut left_by: BTreeMap<usize, usize> = BTreeMap::new();
        let mut takers = VecDeque::from([role]);
        let last_giver = loop {
            let Some(taker) = takers.pop_front() else {
                for &giver in taker_of.keys() {
                    self.is_exhausted[giver] = true;
                }
                return None;
            };
            let givers: Vec<_> = (0..taker)
                .filter(|&giver| order.finished_before[taker][giver] && !self.is_exhausted[giver])
                .collect();
            if let Some(&giver) = givers
                .iter()
                .find(|&&giver| !self.unclaimed[giver].is_zero())
            {
                taker_of.insert(giver, taker);
                break giver;
            }
            for giver in givers {
                if taker_of.contains_key(&giver) {
                    continue;
                }
                taker_of.insert(giver, taker);
                for &other in self.handed_on[giver].keys() {
                    if other != role && !left_by.contains_key(&other) {
                        left_by.insert(other, giver);
                        takers.push_back(other);
                    }
                }
            }
        };

        let givers = std::iter::successors(Some(last_giver), |giver| {
            left_by.get(&taker_of[giver]).copied()
        });
        let path: Vec<_> = givers.map(|giver| (giver, taker_of[&giver])).collect();
        let moved = path
            .iter()
            .filter_map(|(_, taker)| self.handed_on[*left_by.get(taker)?].get(taker));
        let amount = moved
            .copied()
            .fold(needed.min(self.unclaimed[last_giver]), Ord::min);

        self.unclaimed[last_giver] = self.unclaimed[last_giver].saturating_sub(amount);
        for (giver, taker) in path {
            let taken = self.handed_on[giver].entry(taker).or_default();
            *taken = *taken + amount;
            if let Some(&left) = left_by.get(&taker) {
                self.handed_on[left].retain(|other, taken| {
                    if *other == taker {
                        *taken = taken.saturating_sub(amount);
                    }
                    !taken.is_zero()
                });
            }
        }
        Some(amount)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every set of roles, in every order of five roles.
    #[test]
    fn the_peak_is_that_of_the_heaviest_roles_that_can_run_together() {
        const ROLES: usize = 5;
        let pairs: Vec<_> = (0..ROLES)
            .flat_map(|later| (0..later).map(move |earlier| (later, earlier)))
            .collect();
        for edges in 0..1_u32 << pairs.len() {
            let mut finished_before = vec![vec![false; ROLES]; ROLES];
            for (bit, &(later, earlier)) in pairs.iter().enumerate() {
                if edges >> bit & 1 == 1 {
                    finished_before[later][earlier] = true;
                    for (first, is_first) in
                        finished_before[earlier].clone().into_iter().enumerate()
                    {
                        finished_before[later][first] |= is_first;
                    }
                }
            }
            for amounts in [[1, 8, 8, 1, 3], [5, 2, 0, 7, 4], [3, 3, 3, 3, 3]] {
                let can_run_together = |set: &u32| {
                    let has = |role: usize| set >> role & 1 == 1;
                    !pairs.iter().any(|&(later, earlier)| {
                        has(later) && has(earlier) && finished_before[later][earlier]
                    })
                };
                let total = |set: u32| {
                    (0..ROLES)
                        .filter(|role| set >> role & 1 == 1)
                        .map(|role| amounts[role])
                        .sum()
                };
                let expected = (0..1 << ROLES)
                    .filter(can_run_together)
                    .map(total)
                    .max()
                    .unwrap();
                let order = Order {
                    finished_before: finished_before.clone(),
                };
                assert_eq!(
                    order.peak(amounts.into_iter().map(Quantity::whole)),
                    Quantity::whole(expected),
                    "{edges} {amounts:?}"
                );
            }
        }
    }
}
