//! The promise, judged from the model's own objects and never from the index under test.

use crate::cluster::{Cluster, GROUPS, PODS, is_finished, is_live, is_placed, meta, owner_uid};
use crate::replica::Replica;
use crate::workloads::{Act, DEPLOYMENT_REPLICAS, NAMED_GANG_SIZE, Slot};
use crate::{Checked, ensure};
use podgroup_config::Settings;
use podgroup_engine::{Action, Request};
use podgroup_plan::{DeleteReason, keys};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default)]
pub struct Promise {
    /// The smallest gang that each workload has ever declared.
    smallest_gang: BTreeMap<Slot, u64>,
    /// Workloads whose pods may sit in several groups, or whose group may be sized by an earlier one.
    split: BTreeSet<Slot>,
    has_finished_pods: bool,
}

fn size(group: &Value) -> u64 {
    group["spec"]["minMember"].as_u64().unwrap_or(0)
}

impl Promise {
    pub fn note(&mut self, act: Act) {
        match act {
            Act::Scale { slot, gang, .. } => {
                _ = self
                    .smallest_gang
                    .entry(slot)
                    .and_modify(|least| *least = gang.min(*least))
                    .or_insert(gang)
            }
            Act::DeleteWorkload { slot, orphan: true } => _ = self.split.insert(slot),
            Act::FinishPod(_) => self.has_finished_pods = true,
            _ => {}
        }
    }

    pub fn note_rule_change(&mut self) {
        self.split.insert(Slot::Fleet);
    }

    /// Judges a request by what its sender had been shown.
    pub fn check_sent(
        &self,
        Request { key, action }: &Request,
        sender: &Replica,
        cluster: &Cluster,
    ) -> Checked {
        let name = key.name.to_string();
        let known = sender
            .known_pods
            .values()
            .filter(|pod| !pod.deleted)
            .map(|pod| &pod.value);
        let members: Vec<_> = known
            .filter(|pod| cluster.mark(pod) == Some(&name) && !is_finished(pod))
            .collect();
        let body = match action {
            Action::DeleteGroup { reason, .. } if *reason != DeleteReason::Superseded => {
                ensure!(
                    members.is_empty(),
                    "it deleted {name} under the pod {}",
                    meta(members[0], "name")
                );
                return Ok(());
            }
            Action::CreateGroup { body, .. } | Action::UpdateGroup { body, .. }
                if body["spec"]["minMember"].is_u64() =>
            {
                body
            }
            _ => return Ok(()),
        };
        let (contract, size) = (cluster.format.info(), size(body));
        ensure!(size >= 1, "it gave {name} no size");
        let pods = || sender.known_pods.values().map(|pod| &pod.value);
        let of_group = |pod: &&Value| cluster.mark(pod).is_none_or(|mark| mark == name);
        if contract.evicts_small_gangs && members.iter().any(|pod| is_live(pod) && is_placed(pod)) {
            let placed = pods()
                .filter(of_group)
                .filter(|pod| is_live(pod) && is_placed(pod))
                .count() as u64;
            let before = if let Action::UpdateGroup { before, .. } = action {
                self::size(before)
            } else {
                0
            };
            ensure!(
                size <= placed.max(before),
                "it raised {name} to {size} over {placed} running pods"
            );
        }
        let by_owner = pods()
            .find(|pod| owner_uid(pod).is_some_and(|uid| name.ends_with(uid)))
            .map(Slot::of);
        let slot = match by_owner {
            _ if body["metadata"]["annotations"][keys::GANG].is_string() => Slot::Left,
            _ if body["metadata"]["ownerReferences"][0]["kind"] == "Fleet" => Slot::Fleet,
            Some(slot @ (Slot::Plain | Slot::Stateful | Slot::Batch)) => slot,
            _ => return Ok(()),
        };
        let may_be_lowered = self.split.contains(&slot)
            || (contract.evicts_small_gangs
                && cluster.log.iter().any(|each| is_placed(&each.value)))
            || (self.has_finished_pods
                && !contract.counts_succeeded
                && matches!(slot, Slot::Left | Slot::Fleet));
        let gang = if slot == Slot::Left {
            NAMED_GANG_SIZE
        } else {
            self.smallest_gang[&slot]
        };
        ensure!(
            may_be_lowered || size >= gang,
            "it made {name} of {slot:?} {size}, smaller than its gang of {gang}"
        );
        Ok(())
    }

    /// Judges the write that has just taken effect.
    pub fn check_written(Request { action, .. }: &Request, cluster: &Cluster) -> Checked {
        let Some((new, earlier)) = cluster.log.split_last() else {
            return Ok(());
        };
        let uid = meta(&new.value, "uid");
        let Some(old) = earlier
            .iter()
            .rev()
            .map(|each| &each.value)
            .find(|each| meta(each, "uid") == uid)
        else {
            return Ok(());
        };
        if let Action::MarkPod { uid: meant, .. } = action {
            ensure!(
                meant.to_string() == uid && cluster.mark(old).is_none(),
                "it marked a pod that was replaced or marked"
            );
            return Ok(());
        }
        ensure!(
            old["metadata"]["annotations"][keys::PAUSED] != "true",
            "it wrote to a paused group"
        );
        let pods = cluster.all(PODS);
        let is_others = pods.iter().any(|pod| {
            Slot::of(&pod.value) == Slot::Unserved
                && cluster.mark(&pod.value) == Some(meta(old, "name"))
        });
        ensure!(
            !is_others,
            "it wrote to the group of another scheduler's pod"
        );
        for theirs in [
            "/status",
            "/spec/queue",
            "/metadata/ownerReferences",
            "/metadata/annotations/volcano.sh~1job-allocated-hypernode",
        ] {
            ensure!(
                old.pointer(theirs) == new.value.pointer(theirs),
                "it changed {theirs}"
            );
        }
        Ok(())
    }

    pub fn check_converged(&self, cluster: &Cluster, settings: &Settings) -> Checked {
        let pods = cluster.all(PODS);
        let live: Vec<_> = pods
            .iter()
            .filter(|pod| is_live(&pod.value) && Slot::of(&pod.value) != Slot::Unserved)
            .collect();
        for pod in &live {
            let group = cluster
                .mark(&pod.value)
                .and_then(|name| cluster.get(GROUPS, name));
            ensure!(
                group.is_some(),
                "the pod {} is stranded",
                meta(&pod.value, "name")
            );
        }
        for group in cluster.all(GROUPS).iter().map(|group| &group.value) {
            let name = meta(group, "name");
            let members: Vec<_> = live
                .iter()
                .filter(|pod| cluster.mark(&pod.value) == Some(name))
                .collect();
            if members.is_empty() {
                let is_others = |pod: &Value| {
                    Slot::of(pod) == Slot::Unserved && cluster.mark(pod) == Some(name)
                };
                ensure!(
                    pods.iter().any(|pod| is_others(&pod.value)),
                    "{name} is left without a purpose"
                );
                continue;
            }
            let is_running = cluster.format.info().evicts_small_gangs
                && members.iter().any(|pod| is_placed(&pod.value));
            ensure!(
                !is_running || size(group) <= members.len() as u64,
                "{name} is left to be evicted"
            );
            let is_home = |pod: &podgroup_wire::Object| {
                pod.metadata().is_ok_and(|pod| {
                    podgroup_watchers::Gang::of(settings, &pod)
                        .group
                        .to_string()
                        == name
                })
            };
            if let Some(resident) = members
                .iter()
                .find(|pod| is_home(&pod.encoded))
                .filter(|_| !is_running)
            {
                self.check_size(
                    cluster,
                    settings,
                    group,
                    &resident.value,
                    members.len() as u64,
                )?;
            }
        }
        Ok(())
    }

    fn check_size(
        &self,
        cluster: &Cluster,
        settings: &Settings,
        group: &Value,
        resident: &Value,
        members: u64,
    ) -> Checked {
        let (slot, name, size) = (Slot::of(resident), meta(group, "name"), size(group));
        let replicas_of = |slot: Slot| {
            cluster
                .workload(slot)
                .and_then(|each| each.value["spec"]["replicas"].as_u64())
                .unwrap_or(0)
        };
        let workload = cluster.workload(slot).filter(|_| {
            owner_uid(resident).is_some() && (slot != Slot::Fleet || !settings.rules.is_empty())
        });
        let declared = workload.as_ref().and_then(|each| {
            each.value["metadata"]["annotations"][keys::MIN_MEMBER]
                .as_str()?
                .parse()
                .ok()
        });
        let (gang, replicas) = match slot {
            Slot::Left | Slot::Right => (NAMED_GANG_SIZE, members),
            _ => declared.map_or((1, 1), |gang| (gang, replicas_of(slot))),
        };
        let is_capped = matches!(slot, Slot::Old | Slot::New)
            && replicas_of(Slot::Old).min(replicas_of(Slot::New)) > 0
            && gang <= DEPLOYMENT_REPLICAS;
        let gang = if is_capped { gang.min(replicas) } else { gang };
        let successes = match slot {
            Slot::Left | Slot::Right | Slot::Fleet if !cluster.format.info().counts_succeeded => {
                cluster
                    .all(PODS)
                    .iter()
                    .filter(|pod| is_finished(&pod.value) && cluster.mark(&pod.value) == Some(name))
                    .count()
            }
            _ => 0,
        };
        if successes == 0 {
            let expected = gang.saturating_sub(replicas.saturating_sub(members)).max(1);
            ensure!(
                size == expected,
                "{name} of {slot:?} has size {size}, not {expected}"
            );
        }
        ensure!(
            replicas < gang || size <= members || successes > 0,
            "{name} of {slot:?} can never form"
        );
        let cpu = group["spec"]["minResources"]["cpu"]
            .as_str()
            .and_then(|cpu| cpu.parse::<u64>().ok());
        ensure!(
            slot == Slot::Fleet || cpu.is_none_or(|cpu| cpu == size.min(members)),
            "{name} reserves {cpu:?} for {size}"
        );
        let notes = group["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| key.contains("/note-"));
        ensure!(
            notes.count() <= 1,
            "{name} keeps a copied annotation whose source has gone"
        );
        Ok(())
    }
}
