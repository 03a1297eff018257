#![cfg(test)]

use podgroup_config::{ConfigFile, Settings};
use std::time::Duration;

fn load(text: impl AsRef<[u8]>) -> Result<Settings, String> {
    Settings::default()
        .with_file(text.as_ref())
        .map_err(|error| error.to_string())
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let clean = "schedulerNames: [batch]\nidleGroupTTL: 90s\nqueueFrom: [owner]\n";
    let expected = load(clean).unwrap();
    assert_eq!(expected.policy.idle_group_ttl, Duration::from_secs(90));
    let utf16: Vec<u8> = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(load(utf16).unwrap(), expected);
    for variant in [
        &clean.replace('\n', "\r\n"),
        &format!("\u{feff}{clean}"),
        &format!("# settings\n---\n{clean}workloads:\n"),
        "schedulerNames: batch\nidleGroupTTL: 1m30s  # why\nqueueFrom: owner",
        "{\n\t\"schedulerNames\": [\"batch\"],\n\t\"idleGroupTTL\": \"1.5m\",\n\t\"queueFrom\": [\"owner\"]\n}",
    ] {
        assert_eq!(load(variant), Ok(expected.clone()), "{variant}");
    }
    for empty in [
        "",
        "\n",
        "# nothing\n",
        "---\n",
        "{}",
        "null",
        "defaultQueue: ''",
    ] {
        assert_eq!(load(empty), Ok(Settings::default()), "{empty:?}");
    }
}

#[test]
fn errors_name_the_line_the_key_and_the_fix() {
    let rule = |body: &str| {
        format!("workloadRules:\n- name: a\n  apiVersion: example.com/v1\n  kind: A\n  {body}\n")
    };
    for (text, mentions) in [
        (
            "\nschedulerNmes: [a]",
            vec![
                "line 2",
                "schedulerNmes",
                "nearest valid one is \"schedulerNames\"",
            ],
        ),
        ("\nidleGroupTTL: 60", vec!["line 2", "idleGroupTTL", "90s"]),
        ("idleGroupTTL: -1s", vec!["line 1", "idleGroupTTL"]),
        (
            "\nqueueFrom: [pods]",
            vec!["line 2", "queueFrom", "\"pod\""],
        ),
        (
            "\ngroupWrites: creat",
            vec!["line 2", "groupWrites", "create"],
        ),
        (
            "\nschedulerNames: a,b",
            vec!["line 2", "schedulerNames", "on its own"],
        ),
        ("\nschedulerNames: []", vec!["line 2", "at least one"]),
        ("\nworkloads: [jobsets]", vec!["line 2", "\"jobset\""]),
        (
            "podGroupFormats:\n  a: kia",
            vec!["line 2", "podGroupFormats.a", "\"kai\""],
        ),
        (
            "\ncapGangDuringRollout: maybe",
            vec!["line 2", "capGangDuringRollout"],
        ),
        (
            "defaultQueue: a\nidleGroupTTL:\u{a0}1s\nqueueFrom: pod",
            vec!["non-breaking space"],
        ),
        ("// settings\n{}", vec!["starts with #"]),
        ("copyLabelPrefixes: ['']", vec!["copyLabelPrefixes"]),
        (
            "defaultQueue: a\ndefaultQueue: b",
            vec!["line 2", "defaultQueue"],
        ),
        (
            "defaultQueue: a\n---\ndefaultQueue: b",
            vec!["second YAML document"],
        ),
        ("\"\\e[31m\": 1", vec!["\\u{1b}"]),
        (
            &rule("size: spec.replicas"),
            vec!["line 5", "workloadRules[0].size", "object.spec"],
        ),
        (
            &rule("size: object.spec +"),
            vec!["line 5", "not valid CEL"],
        ),
        (
            &rule(&format!("size: {}1{}", "(".repeat(2000), ")".repeat(2000))),
            vec!["line 5", "not valid CEL"],
        ),
        (
            &rule(&format!("size: 1{}", "+1".repeat(2000))),
            vec!["line 5", "Recursion limit"],
        ),
        (
            &rule(&format!("size: '{}'", "1".repeat(5000))),
            vec!["4096 bytes"],
        ),
        (
            &rule(&format!(
                "size: object{}",
                ".map(a, a".repeat(5) + &")".repeat(5)
            )),
            vec!["line 5", "4 loops"],
        ),
        (
            &rule("pods: {nameLable: x}"),
            vec!["line 5", "\"nameLabel\""],
        ),
        (
            "workloadRules:\n- {name: a, kind: A}",
            vec!["line 2", "go together"],
        ),
        (
            "workloadRules:\n- {name: a, kind: A, apiVersion: a/../v1}",
            vec!["line 2", "example.com/v1"],
        ),
        (
            "workloads: ray\nworkloadRules:\n- {name: a, kind: RayCluster, apiVersion: ray.io/v1}",
            vec!["raycluster"],
        ),
        (
            "\ntopologyLevels: {rack: {volcano: {tier: 1, tierName: a}}}",
            vec!["line 2", "rack", "either"],
        ),
        (
            "topologyLevels: {rack: {volcano: {teir: 1}}}",
            vec!["line 1", "\"tier\""],
        ),
        (
            "setSchedulerName: {team: other}",
            vec!["line 1", "add it to schedulerNames"],
        ),
        (&"#".repeat((1 << 20) + 1), vec!["1 MiB"]),
    ] {
        let error = load(text).unwrap_err();
        assert!(
            mentions.iter().all(|words| error.contains(words)) && !error.contains('\x1b'),
            "{mentions:?}: {error}"
        );
    }
}

#[test]
fn deep_nesting_is_refused() {
    let deep = format!("a: {}{}", "[".repeat(100), "]".repeat(100));
    let error = podgroup_config::yaml::documents(deep.as_bytes(), 1).unwrap_err();
    assert!(error.to_string().contains("deeper than 64"), "{error}");
}

#[test]
fn a_key_wins_over_its_flag_and_an_absent_key_keeps_it() {
    let mut flags = Settings::default();
    flags.policy.scheduler_names = vec!["from-flag".into()];
    flags.policy.inherit_owner_annotations = false;
    let policy = flags
        .with_file(b"schedulerNames: [from-file]")
        .unwrap()
        .policy;
    assert_eq!(
        (policy.scheduler_names, policy.inherit_owner_annotations),
        (vec!["from-file".into()], false)
    );
}

#[test]
fn printed_settings_read_back_the_same() {
    let settings = load(
        "schedulerNames: [a]\npodGroupFormats: {a: kai}\nidleGroupTTL: 25h1m500ms\ngroupWrites: []\n\
         topologyLevels: {rack: {volcano: {tier: 1}, kai: {topology: a, level: b}}}\nsetSchedulerName: {team: a}\n\
         workloads: [jobset, leaderworkerset, kubeflow, mpi, ray, spark]\n\
         workloadRules: [{name: a, apiVersion: example.com/v1, kind: Study, size: object.spec.size}]",
    )
    .unwrap();
    assert_eq!(&*settings.kinds[6].resource, "studies");
    assert_eq!(
        load(serde_saphyr::to_string(&ConfigFile::from(&settings)).unwrap()),
        Ok(settings)
    );
}
