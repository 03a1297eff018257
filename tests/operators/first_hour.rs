//! Follows the tutorial, the pilot and the way back as they are written, while Volcano's own controller runs.

use crate::site::Site;
use crate::workloads::*;
use podgroup_e2e::objects::*;
use podgroup_e2e::{Process, binary, cluster, in_repository, read_yaml, until};
use serde_json::json;
use std::process::Command;

/// Returns the language and the text of each block of code on a page.
fn blocks_of(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(in_repository(page)).unwrap();
    let blocks = text.split("```").skip(1).step_by(2);
    let blocks = blocks.map(|block| block.split_once('\n').unwrap());
    blocks
        .map(|(language, code)| (language.into(), code.into()))
        .collect()
}

/// Runs a command in the repository's folder. Returns whether it succeeded, and what it printed.
fn run_in_shell(command: &str) -> (bool, String) {
    let path = format!(
        "{}:{}",
        binary().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(in_repository(""));
    shell
        .env("KUBECONFIG", &cluster().kubeconfig)
        .env("PATH", path)
        .env("IMAGE", "example.com/podgroup-controller");
    let output = shell.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    eprintln!("$ {command}\n{printed}");
    (output.status.success(), printed)
}

/// Leaves out the padding of columns, and times such as `5s`.
fn essence(line: &str) -> Vec<&str> {
    let is_time = |word: &&str| word.starts_with(char::is_numeric) && word.ends_with('s');
    line.split_whitespace()
        .filter(|word| !is_time(word))
        .collect()
}

/// No kubelet runs here, so a process takes the place of the pods that Helm has installed.
fn run_installed_controller() -> Process {
    let url = DEPLOYMENT
        .collection(Some("podgroup-system"))
        .object_url("podgroup-controller");
    let deployment = cluster().get(&url).unwrap();
    let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
        .as_array()
        .unwrap();
    let account = cluster().as_service_account("podgroup-system", "podgroup-controller");
    Process::spawn(
        Command::new(binary()).args(arguments.iter().filter_map(|each| each.as_str())),
        account,
    )
    .ready()
}

pub fn the_tutorial_works_as_written(site: &Site) {
    site.add_nodes(1, 0);
    let mut controller = None;
    for (language, code) in blocks_of("docs/start/tutorial.md") {
        if language == "sh" {
            assert!(run_in_shell(&code).0);
            controller.get_or_insert_with(run_installed_controller);
        }
        for step in code.split("$ ").skip(1).filter(|_| language == "console") {
            let (command, expected) = step.split_once('\n').unwrap();
            until(&format!("{command} prints what the page shows"), || {
                let printed = run_in_shell(command).1;
                let mut expected = expected.lines().filter(|line| *line != "...");
                expected.all(|line| printed.lines().any(|other| essence(other) == essence(line)))
            });
        }
    }
    assert!(controller.unwrap().metric("leader") == 1.0);
    assert!(run_in_shell("helm uninstall podgroup-controller -n podgroup-system").0);
}

pub fn a_pilot_makes_gangs_and_the_way_back_frees_their_quota(site: &Site) {
    let values = with(
        read_yaml("config/how-to/pilot-values.yaml").remove(0),
        json!({"namespaces": [site.space.name]}),
    );
    site.serve_with(values);
    site.add_nodes(3, 1);
    let set = site.submit(jobset(
        &["a", "b"].map(|name| replicated_job(site, name, 2, 1)),
    ));
    site.starts_whole_with_one_more_gpu("set", 4);
    site.add_nodes(1, 1);
    site.submit(leader_worker_set(site, 1, 2));
    site.starts_whole_with_one_more_gpu("llm", 2);

    site.stop_controller();
    let replica = site.running("llm");
    site.space.patch(&set, json!({"spec": {"suspend": true}}));
    until("the JobSet's pods have gone", || {
        site.space.list(POD).len() == 2
    });
    let ours = || {
        site.space
            .list(site.space.groups())
            .iter()
            .filter(|group| {
                !group["metadata"]["annotations"]["podgroup-controller/scheduler"].is_null()
            })
            .count()
    };
    assert_eq!(ours(), 2);
    let (_, clean_up) = blocks_of("docs/start/migrating.md").pop().unwrap();
    let (is_done, printed) = run_in_shell(&clean_up);
    assert!(
        is_done
            && printed.contains(&format!(
                "{} is still in use",
                site.space.mark(&replica[0]).unwrap()
            ))
    );
    assert_eq!((ours(), site.survivors(&replica).len()), (1, 2));
}
