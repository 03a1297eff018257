//! Estimates whether the nodes have room for a gang.
//!
//! It looks at free resources, node selectors, required node affinity, taints, cordons and the required topology.
//! It leaves out pod affinity, spread constraints, ports, volumes, device claims and preemption.

use super::{Evidence, GangView};
use crate::describe::{add_resources, count, role_name, some_of};
use crate::nodes::{Exclusion, Node};
use crate::observed_pod::PodDemand;
use crate::pod_summary::{InstancePods, PodDemands};
use podgroup_formats::{Domains, Level, Part};
use podgroup_plan::{GangState, Quantity, Resources, Text, count_accelerators, quoted};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

/// A node has room for only so many pods, whatever they request.
const PODS: &str = "pods";

/// Why a gang does not fit.
pub struct Shortage {
    /// A clause such as `needs 4 pods of 1 nvidia.com/gpu; the nodes that they may use have room for 3`.
    pub need: String,
    /// Says which nodes the pods may not use, and why.
    pub unusable_nodes: Option<String>,
    /// How many of the pods that lack room would fit.
    pub room: u32,
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.need)?;
        let mut unusable = self.unusable_nodes.iter();
        unusable.try_for_each(|nodes| write!(f, "; ruled out are {nodes}"))
    }
}

/// What the pods on each node hold of it.
type NodeUsage<'a> = Option<&'a BTreeMap<Text, Resources>>;

/// Adds pods with these requests to a node's usage.
pub fn add_pods(usage: &mut Resources, requests: &Resources, pods: u32) {
    add_resources(usage, requests, pods);
    let count = usage.entry(PODS.into()).or_default();
    *count = *count + Quantity::whole(pods.into());
}

/// Returns `None` if the gang seems to fit, or no nodes are known.
pub fn estimate(view: &GangView<'_>, evidence: &Evidence) -> Option<Shortage> {
    estimate_beside(evidence.node_usage.as_ref(), view, evidence)
}

/// Returns the shortage that would remain if every other pod ended.
pub fn estimate_on_empty_nodes(view: &GangView<'_>, evidence: &Evidence) -> Option<Shortage> {
    estimate_beside(None, view, evidence)
}

fn estimate_beside(
    usage: NodeUsage<'_>,
    view: &GangView<'_>,
    evidence: &Evidence,
) -> Option<Shortage> {
    if evidence.nodes.is_empty() {
        return None;
    }
    let needed = view.pods_to_place();
    let all_nodes = Room::new(&evidence.nodes, usage);
    let more = if view.state() == GangState::Waiting {
        ""
    } else {
        "more "
    };
    let short_roles: Vec<_> = needed
        .iter()
        .filter_map(|(demand, pods)| all_nodes.shortage_of(demand, *pods, more))
        .collect();
    if !short_roles.is_empty() {
        let needs: Vec<_> = short_roles
            .iter()
            .map(|shortage| shortage.need.as_str())
            .collect();
        return Some(Shortage {
            need: needs.join("; and "),
            room: short_roles
                .iter()
                .map(|shortage| shortage.room)
                .min()
                .unwrap_or(0),
            unusable_nodes: short_roles
                .into_iter()
                .find_map(|shortage| shortage.unusable_nodes),
        });
    }
    let room = all_nodes.clone().place(&needed);
    if room < total(&needed) {
        return Some(Shortage {
            need: format!(
                "needs {}; the nodes have room for each kind alone, but not for all together",
                describe_pods(&needed)
            ),
            unusable_nodes: None,
            room,
        });
    }
    topology_shortage(view, evidence, &all_nodes, &needed)
}

/// Places each instance that has to stay in one domain, and reports the first part that has too few with room.
fn topology_shortage(
    view: &GangView<'_>,
    evidence: &Evidence,
    all_nodes: &Room<'_>,
    needed: &PodDemands,
) -> Option<Shortage> {
    let mut by_part = BTreeMap::<usize, (&Part, &Level, Vec<&InstancePods>)>::new();
    for (part, level, instance, pods) in view.confined_instances() {
        by_part
            .entry(instance.part)
            .or_insert((part, level, Vec::new()))
            .2
            .push(pods);
    }
    // Sub-groups of one level compete for the same domains. The whole gang contains them, so it is placed apart.
    let mut rooms_by_level = BTreeMap::new();
    let mut left = needed.clone();
    by_part.into_values().find_map(|(part, level, instances)| {
        let domains = evidence.domains.get(level)?;
        let is_whole_gang = part.name.is_empty();
        let rooms = rooms_by_level
            .entry((level, is_whole_gang || part.size == 0))
            .or_insert_with(|| all_nodes.by_domain(domains));
        instances
            .into_iter()
            .enumerate()
            .find_map(|(placed_before, instance)| {
                let pods = if is_whole_gang {
                    needed.clone()
                } else if part.size == 0 {
                    take_from(&mut needed.clone(), &instance.pending)
                } else {
                    take_from(&mut left, &instance.pending)
                };
                let best = place_in_one_domain(rooms, domains, instance, &pods).err()?;
                let subject = if is_whole_gang {
                    String::new()
                } else {
                    format!(" for {}", quoted(&part.name))
                };
                let after = match placed_before {
                    0 => String::new(),
                    earlier => format!("after {}, ", count(earlier, "other replica")),
                };
                let outside = evidence
                    .nodes
                    .iter()
                    .filter(|node| !domains.contains_key(&*node.name))
                    .count();
                Some(Shortage {
                    room: best,
                    need: format!(
                        "needs {} in one {level}{subject}; {after}the best one has room for {best}",
                        describe_pods(&pods)
                    ),
                    unusable_nodes: describe_exclusions(&BTreeMap::from([(
                        Exclusion::OutsideTopology,
                        outside,
                    )])),
                })
            })
    })
}

/// Removes an instance's pods from those that are needed, and returns them. Spare pods are left out.
fn take_from(needed: &mut PodDemands, pending: &PodDemands) -> PodDemands {
    let mut taken = PodDemands::new();
    for (demand, pods) in pending {
        if let Some(left) = needed.get_mut(demand).filter(|left| **left > 0) {
            let count = (*pods).min(*left);
            *left -= count;
            taken.insert(demand.clone(), count);
        }
    }
    taken
}

/// An error has the largest number of the pods that any domain has room for.
fn place_in_one_domain(
    rooms: &mut BTreeMap<&str, Room<'_>>,
    domains: &Domains,
    instance: &InstancePods,
    pods: &PodDemands,
) -> Result<(), u32> {
    if pods.is_empty() {
        return Ok(());
    }
    // An instance that has scheduled pods has to stay where they are.
    let current: BTreeSet<&str> = instance
        .nodes
        .iter()
        .filter_map(|node| Some(domains.get(&**node)?.as_str()))
        .collect();
    let mut best = 0;
    for (_, room) in rooms
        .iter_mut()
        .filter(|(domain, _)| current.is_empty() || current.contains(*domain))
    {
        let mut trial = room.clone();
        best = best.max(trial.place(pods));
        if best == total(pods) {
            *room = trial;
            return Ok(());
        }
    }
    Err(best)
}

/// Some nodes, each with what is free on it.
#[derive(Clone, Default)]
struct Room<'a>(Vec<(&'a Node, Resources)>);

impl<'a> Room<'a> {
    fn new(nodes: &'a [Node], usage: NodeUsage<'_>) -> Self {
        let with_free = |node: &'a Node| {
            let mut free = node.allocatable.clone();
            if let Some(used) = usage.and_then(|usage| usage.get(&node.name)) {
                subtract(&mut free, used);
            }
            (node, free)
        };
        Self(nodes.iter().map(with_free).collect())
    }

    fn by_domain<'d>(&self, domains: &'d Domains) -> BTreeMap<&'d str, Self> {
        let mut rooms = BTreeMap::<&str, Self>::new();
        for (node, free) in &self.0 {
            if let Some(domain) = domains.get(&*node.name) {
                rooms
                    .entry(domain)
                    .or_default()
                    .0
                    .push((node, free.clone()));
            }
        }
        rooms
    }

    /// Fills the nodes with the largest pods first. Returns how many pods have found room.
    fn place(&mut self, pods: &PodDemands) -> u32 {
        let mut largest_first: Vec<_> = pods.iter().collect();
        largest_first.sort_by_key(|(demand, _)| {
            Reverse((
                count_accelerators(&demand.requests),
                demand.requests.get("cpu"),
            ))
        });
        let mut placed = 0;
        for (demand, wanted) in largest_first {
            let mut left = *wanted;
            for (node, free) in &mut self.0 {
                if left > 0 && demand.constraints.exclusion_from(node).is_none() {
                    let fitting = pods_that_fit(free, &demand.requests).min(left);
                    let mut used = Resources::new();
                    add_pods(&mut used, &demand.requests, fitting);
                    subtract(free, &used);
                    left -= fitting;
                }
            }
            placed += wanted - left;
        }
        placed
    }

    fn shortage_of(&self, demand: &PodDemand, pods: u32, more: &str) -> Option<Shortage> {
        let mut usable = Vec::new();
        let mut exclusions = BTreeMap::new();
        for (node, free) in &self.0 {
            match demand.constraints.exclusion_from(node) {
                Some(exclusion) => *exclusions.entry(exclusion).or_default() += 1,
                None => usable.push(free),
            }
        }
        let room_for = |requests: &Resources| {
            usable
                .iter()
                .map(|free| pods_that_fit(free, requests))
                .fold(0, u32::saturating_add)
        };
        let room = room_for(&demand.requests);
        if room >= pods {
            return None;
        }
        // Only the resources that are too scarce by themselves are named, if there are any.
        let mut scarce = demand.requests.clone();
        scarce.retain(|name, amount| {
            room_for(&Resources::from_iter([(name.clone(), *amount)])) < pods
        });
        let named = if scarce.is_empty() {
            &demand.requests
        } else {
            &scarce
        };
        let noun = format!("{more}{}pod", role_prefix(demand));
        let they = if pods == 1 { "it" } else { "they" };
        Some(Shortage {
            need: format!(
                "needs {}{}; the nodes that {they} may use have room for {room}",
                count(pods as usize, &noun),
                describe_requests(named)
            ),
            unusable_nodes: describe_exclusions(&exclusions),
            room,
        })
    }
}

fn total(pods: &PodDemands) -> u32 {
    pods.values().sum()
}

fn pods_that_fit(free: &Resources, requests: &Resources) -> u32 {
    let free_slots = free
        .get(PODS)
        .map_or(u32::MAX, |slots| slots.times_that_fit(Quantity::whole(1)));
    let fits = requests.iter().map(|(name, amount)| {
        free.get(name)
            .copied()
            .unwrap_or_default()
            .times_that_fit(*amount)
    });
    fits.fold(free_slots, u32::min)
}

fn subtract(free: &mut Resources, used: &Resources) {
    for (name, amount) in free {
        *amount = amount.saturating_sub(used.get(name).copied().unwrap_or_default());
    }
}

fn role_prefix(demand: &PodDemand) -> String {
    demand
        .role
        .as_deref()
        .map(|role| format!("{} ", role_name(role)))
        .unwrap_or_default()
}

/// Returns a phrase such as ` of 2 cpu and 1 nvidia.com/gpu`.
fn describe_requests(requests: &Resources) -> String {
    let amounts: Vec<_> = requests
        .iter()
        .map(|(name, amount)| format!("{} {name}", amount.to_string_for(name)))
        .collect();
    if amounts.is_empty() {
        String::new()
    } else {
        format!(" of {}", amounts.join(" and "))
    }
}

fn describe_pods(pods: &PodDemands) -> String {
    let describe = |(demand, pods): (&Rc<PodDemand>, &u32)| {
        count(*pods as usize, &format!("{}pod", role_prefix(demand)))
            + &describe_requests(&demand.requests)
    };
    some_of(&pods.iter().map(describe).collect::<Vec<_>>())
}

fn describe_exclusions(exclusions: &BTreeMap<Exclusion<'_>, usize>) -> Option<String> {
    let describe = |(exclusion, nodes): (&Exclusion<'_>, &usize)| {
        let cause = match exclusion {
            Exclusion::NodeSelector => "by the nodeSelector".into(),
            Exclusion::Affinity => "by the node affinity".into(),
            Exclusion::Cordon => "by a cordon".into(),
            Exclusion::Taint(key) => format!("by the taint {key}"),
            Exclusion::OutsideTopology => "by being outside the topology".into(),
        };
        format!("{} {cause}", count(*nodes, "node"))
    };
    let clauses: Vec<_> = exclusions
        .iter()
        .filter(|(_, nodes)| **nodes > 0)
        .map(describe)
        .collect();
    (!clauses.is_empty()).then(|| some_of(&clauses))
}
