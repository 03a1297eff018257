use super::*;

fn parse(line: &str) -> Result<Cli, clap::Error> {
    Cli::try_parse_from(["podgroup-controller"].into_iter().chain(line.split(' ')))
}

#[test]
fn the_flags_of_volcano_are_accepted_in_every_go_form() {
    let cli = parse(
            "--logtostderr --enable-healthz --leader-elect=true --leader-elect=false --enable-metrics True \
             --scheduler-name a --scheduler-name=b --kube-api-qps -1 --master= -v=4 --leader-elect-lease-duration 1m30s",
        )
        .unwrap();
    let flags = &cli.controller;
    assert!(flags.enable_healthz.0 && flags.enable_metrics.0 && !flags.election.leader_elect.0);
    assert_eq!(
        (
            flags.verbosity,
            flags.election.timing().unwrap().lease_duration.as_secs()
        ),
        (4, 90)
    );
    assert_eq!(cli.common.settings().policy.scheduler_names, ["a", "b"]);
    assert_eq!(cli.common.connection().unwrap().master, None);
}

#[test]
fn flags_that_cannot_work_are_refused() {
    for line in [
        "--config=a --config-map=b/c",
        "--config-map=a",
        "--webhook-address=:1",
        "--scheduler-name=a,b",
    ] {
        assert!(parse(line).is_err(), "{line}");
    }
    for line in [
        "--leader-elect-renew-deadline=20s",
        "--leader-elect-resource-name=vc-controller-manager",
    ] {
        assert!(
            parse(line).unwrap().controller.election.timing().is_err(),
            "{line}"
        );
    }
}

#[test]
fn the_docs_have_every_flag_with_its_default() {
    let docs = include_str!("../../../../docs/reference/configuration.md");
    let command = Cli::command();
    let flags: Vec<_> = command
        .get_arguments()
        .filter(|flag| !flag.is_hide_set())
        .collect();
    for flag in &flags {
        let default = flag
            .get_default_values()
            .first()
            .map(|value| format!(" `{}` |", value.display()));
        let row = format!(
            "| `--{}` |{}",
            flag.get_long().unwrap(),
            default.unwrap_or_default()
        );
        assert!(
            docs.contains(&row),
            "docs/reference/configuration.md lacks {row}"
        );
    }
    assert_eq!(docs.matches("\n| `--").count(), flags.len());
}
