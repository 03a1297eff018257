//! A real Prometheus that scrapes the controllers, and evaluates the chart's alerts and its dashboard's queries.

use podgroup_e2e::{Process, fetch, free_address, in_repository, read_yaml};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::SystemTime;

const ALERTS: &str = "config/chart/files/alerts.yaml";

pub struct Prometheus {
    child: Child,
    address: String,
    folder: PathBuf,
    started: u64,
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |time| time.as_secs())
}

fn write(path: PathBuf, text: impl ToString) {
    std::fs::write(path, text.to_string()).expect("the work folder can be written");
}

impl Prometheus {
    /// The alerts' minutes and hours become seconds. `config/alerts-test.yaml` checks their real durations.
    pub fn start(folder: &Path) -> Self {
        let mut alerts = read_yaml(ALERTS).remove(0);
        for rule in alerts["groups"][0]["rules"]
            .as_array_mut()
            .into_iter()
            .flatten()
        {
            let text = |key: &str| rule[key].as_str().unwrap_or_default().to_owned();
            (rule["for"], rule["expr"]) = (
                text("for").replace('m', "s").into(),
                text("expr")
                    .replace("m]", "s]")
                    .replace(" * 3600", "")
                    .into(),
            );
        }
        write(folder.join("alerts.json"), alerts);
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["alerts.json"],
            "scrape_configs": [{"job_name": "all", "file_sd_configs": [{"files": ["target-*.json"]}]}],
        });
        write(folder.join("prometheus.json"), config);
        let address = free_address();
        let mut command = Command::new("prometheus");
        command.current_dir(folder).args([
            "--config.file=prometheus.json",
            "--web.listen-address",
            &address,
        ]);
        Self {
            child: command
                .stderr(Stdio::null())
                .spawn()
                .expect("hack/soak fetches prometheus"),
            address,
            folder: folder.into(),
            started: now(),
        }
    }

    pub fn scrape(&self, job: &str, controller: &Process) {
        let targets = json!([{"targets": [controller.metrics], "labels": {"job": job}}]);
        write(self.folder.join(format!("target-{job}.json")), targets);
    }

    /// Returns the series that a query has had since this time.
    fn query_since(&self, start: u64, query: &str) -> Vec<Value> {
        let escaped: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let path = format!(
            "/api/v1/query_range?start={start}&end={}&step=1&query={escaped}",
            now()
        );
        let response = fetch(&self.address, &path).expect("Prometheus answers");
        let body = response
            .split_once("\r\n\r\n")
            .and_then(|(_, body)| serde_json::from_str::<Value>(body).ok());
        let series = body.and_then(|body| body["data"]["result"].as_array().cloned());
        series.unwrap_or_else(|| panic!("{query} has failed: {response}"))
    }

    pub fn sees_leader(&self, job: &str) -> bool {
        !self
            .query_since(
                now(),
                &format!("podgroup_controller_leader{{job='{job}'}} == 1"),
            )
            .is_empty()
    }

    /// Returns the alerts that have fired in the last `seconds`, for this job or for none.
    pub fn fired(&self, job: &str, seconds: u64) -> BTreeSet<String> {
        let alerts = self.query_since(
            now() - seconds,
            &format!("ALERTS{{alertstate='firing', job=~'{job}|'}}"),
        );
        alerts
            .iter()
            .filter_map(|alert| alert["metric"]["alertname"].as_str().map(Into::into))
            .collect()
    }

    pub fn all_alerts() -> BTreeSet<String> {
        let rules = read_yaml(ALERTS)[0]["groups"][0]["rules"].take();
        let rules = rules.as_array().into_iter().flatten();
        rules
            .filter_map(|rule| rule["alert"].as_str().map(Into::into))
            .collect()
    }

    /// Checks that each of the dashboard's queries has given a number at some time. Returns how many there are.
    pub fn check_dashboard(&self) -> usize {
        let text = std::fs::read_to_string(in_repository("config/chart/files/dashboard.json"));
        let dashboard: Value =
            serde_json::from_str(&text.unwrap_or_default()).expect("the dashboard is JSON");
        let panels = dashboard["panels"].as_array().into_iter().flatten();
        let targets = panels.flat_map(|panel| panel["targets"].as_array().into_iter().flatten());
        let queries: Vec<_> = targets
            .filter_map(|target| target["expr"].as_str())
            .collect();
        for query in &queries {
            let series = self.query_since(
                self.started,
                &query
                    .replace("$job", ".+")
                    .replace("$__rate_interval", "10s"),
            );
            let mut samples = series
                .iter()
                .flat_map(|each| each["values"].as_array().into_iter().flatten());
            assert!(
                samples.any(|sample| sample[1] != "NaN"),
                "{query} has no data"
            );
        }
        queries.len()
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
