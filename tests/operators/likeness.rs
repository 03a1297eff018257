//! Runs the simulation's table of cases against a real scheduler.

use crate::site::Site;
use crate::versions;
use podgroup_e2e::nodes::GPU;
use podgroup_e2e::objects::{POD, name, with};
use podgroup_e2e::until;
use podgroup_simulation::likeness::{Case, Event, cases};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// This outlasts the time after which KAI evicts a gang that is too small.
const TIME_TO_SETTLE: Duration = Duration::from_secs(12);

pub fn the_scheduler_does_what_its_model_does(site: &Site) {
    let format = site.space.format;
    let differences: Vec<String> = std::thread::scope(|scope| {
        let start = |case: Case| {
            let expected = case.expected_on(format.info().default_scheduler)?;
            Some(scope.spawn(move || {
                let running = run(&Site::new(format), &case, expected);
                (running != expected)
                    .then(|| format!("{}: {running:?} run, not {expected:?}", case.name))
            }))
        };
        let applies = |case: &Case| {
            (versions::has_grace_period() || case.group["spec"]["stalenessGracePeriod"].is_null())
                && (versions::preempts(format.info().name) || !is_preemption(case))
                && (versions::honours_sub_group_policy()
                    || case.group["spec"]["subGroupPolicy"].is_null())
        };
        let runs: Vec<_> = cases()
            .into_iter()
            .filter(applies)
            .filter_map(start)
            .collect();
        assert!(!runs.is_empty());
        runs.into_iter()
            .filter_map(|run| run.join().unwrap())
            .collect()
    });
    assert!(differences.is_empty(), "{differences:#?}");
}

fn is_preemption(case: &Case) -> bool {
    matches!(case.event, Some(Event::UrgentPodArrives))
}

fn run(site: &Site, case: &Case, expected: [usize; 2]) -> [usize; 2] {
    site.add_nodes(case.gpus as usize, 1);
    let mut manifest = case.group.clone();
    if site.is_on("kai") {
        manifest["spec"]["queue"] = "default-queue".into();
        manifest["spec"]["priorityClassName"] = "train".into();
    }
    // Volcano may take an urgent pod's victims from its whole queue, on any node.
    if let Some(limit) = case.queue_limit.or(is_preemption(case).then_some(100)) {
        site.add_queue(limit);
        manifest["spec"]["queue"] = site.space.name.as_str().into();
    }
    if let Some(gpus) = case.reserved_gpus {
        manifest["spec"]["minResources"] = json!({GPU: gpus.to_string()});
    }
    let manifest = site.space.groups().named(&site.space.name, manifest);
    let group = site.submit(manifest.clone());
    for (number, labels) in case.pods.iter().enumerate() {
        add_pod(
            site,
            &group,
            &format!("member-{number}"),
            json!({"metadata": {"labels": labels}}),
        );
    }
    let before = settle(site, expected[0]);
    let Some(event) = case.event else {
        return [before, before];
    };
    apply(site, event, &group, manifest);
    [before, settle(site, expected[1])]
}

fn add_pod(site: &Site, group: &Value, pod: &str, rest: Value) {
    let member = with(site.template(1), site.space.marked(name(group)));
    site.submit(POD.named(pod, with(rest, member)));
}

/// Returns how many members run. A slow scheduler gets more time to reach the expected number, and then has to keep it.
fn settle(site: &Site, expected: usize) -> usize {
    let deadline = Instant::now() + 4 * TIME_TO_SETTLE;
    while site.running("member").len() != expected && Instant::now() < deadline {
        site.add_nodes(0, 0);
        std::thread::sleep(Duration::from_secs(1));
    }
    std::thread::sleep(TIME_TO_SETTLE);
    site.running("member").len()
}

fn apply(site: &Site, event: Event, group: &Value, manifest: Value) {
    let sized = |size| json!({"spec": {"minMember": size}});
    match event {
        Event::NextWaveBegins => {
            site.finish("member", "Succeeded");
            add_pod(site, group, "member-next", json!({}));
        }
        Event::PodIsDeleted => site.space.delete(&site.running("member")[0]),
        Event::MinMemberBecomes(size) => {
            site.space.patch(group, sized(size));
        }
        Event::GroupIsReplaced(size) => {
            site.space.delete(group);
            until("the group has gone", || {
                site.space.get(site.space.groups(), name(group)).is_none()
            });
            site.submit(with(manifest, sized(size)));
        }
        Event::UrgentPodArrives => {
            let urgent = json!({
                "metadata": {"name": format!("{}-urgent", name(group))},
                "spec": {"priorityClassName": "urgent", "subGroups": null, "subGroupPolicy": null, "minTaskMember": null},
            });
            let other_group = site.submit(with(with(manifest, sized(1)), urgent));
            add_pod(site, &other_group, "urgent", json!({}));
            site.await_running("urgent", 1);
        }
    }
}
