//! Works out the pods of a FlinkDeployment, as its operator and Flink's own Kubernetes back end build them.
//!
//! A field of the deployment wins over the setting of the same meaning in `flinkConfiguration`.

use super::Pods;
use super::flink_template::merge;
use super::settings::Place::{self, Field, Key};
use super::settings::{Settings, factor, quantity, whole_number};
use super::sizes::{MEBIBYTE, flink_mebibytes, flink_operator_mebibytes, quantity_mebibytes};
use crate::template::{main_container, object_at};
use podgroup_plan::Quantity;
use serde_json::{Map, Value};

const MAIN_CONTAINER: &str = "flink-main-container";
const SLOTS: Place<'_> = Key("taskmanager.numberOfTaskSlots");

/// `role` is `jobManager` or `taskManager`.
pub(super) fn pods(spec: &Value, role: &str) -> Pods {
    let mut reader = Reader {
        spec,
        role,
        settings: Settings::new(spec, "flinkConfiguration", role.to_ascii_lowercase()),
    };
    let (cpu, memory) = (reader.cpu(), reader.memory_mebibytes());
    let mut requests = Map::new();
    requests.insert("cpu".into(), cpu.to_string().into());
    requests.extend(memory.map(|size| ("memory".into(), format!("{size}Mi").into())));
    let mut limits = reader.limits(cpu, memory);
    for (resource, amount) in reader.other_resources() {
        requests.insert(resource.clone(), amount.clone());
        limits.insert(resource, amount);
    }

    let mut template = spec["podTemplate"].clone();
    let by_name = reader
        .settings
        .is_true("kubernetes.operator.pod-template.merge-arrays-by-name");
    merge(&mut template, &spec[role]["podTemplate"], by_name);
    object_at(
        main_container(&mut template, MAIN_CONTAINER),
        &["resources", "limits"],
    )
    .extend(limits);
    let (count, is_count_certain) = reader.count();
    Pods {
        template,
        main_container: MAIN_CONTAINER,
        requests,
        count,
        is_count_certain,
        unreadable: reader.settings.unreadable,
    }
}

struct Reader<'a> {
    spec: &'a Value,
    role: &'a str,
    settings: Settings<'a>,
}

impl Reader<'_> {
    fn is_job_manager(&self) -> bool {
        self.role == "jobManager"
    }

    /// Reads the first of these fields of the role that is set.
    fn read_field<T>(&mut self, paths: &[&str], parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let paths: Vec<_> = paths
            .iter()
            .map(|path| format!("{}.{path}", self.role))
            .collect();
        let places: Vec<_> = paths.iter().map(|path| Field(path)).collect();
        self.settings.read(&places, parse)
    }

    fn slots(&mut self) -> Option<u32> {
        self.settings
            .read(&[SLOTS], whole_number)
            .filter(|slots| *slots > 0)
    }

    /// Also returns whether the number is certain.
    fn count(&mut self) -> (u32, bool) {
        if let Some(replicas @ 1..) = self.read_field(&["replicas"], whole_number) {
            return (replicas, true);
        }
        if self.is_job_manager() {
            return (
                self.settings
                    .read_key("kubernetes.jobmanager.replicas", whole_number)
                    .unwrap_or(1),
                true,
            );
        }
        let is_standalone = self.spec["mode"] == "standalone";
        if is_standalone && self.spec["job"].is_null() {
            return (1, true);
        }
        let overridden = self
            .settings
            .read_key("pipeline.jobvertex-parallelism-overrides", largest_override);
        let of_job = self
            .settings
            .read(&[Field("job.parallelism")], whole_number);
        let stated = (overridden.filter(|_| is_standalone).or(of_job))
            .filter(|parallelism| *parallelism > 0);
        let parallelism =
            stated.or_else(|| self.settings.read_key("parallelism.default", whole_number));
        let slots = self.slots();
        let count = parallelism.unwrap_or(1).max(1).div_ceil(slots.unwrap_or(1));
        (count, count == 1 || (stated.is_some() && slots.is_some()))
    }

    fn cpu(&mut self) -> f64 {
        let cores =
            |text: &str| Some((text.parse::<Quantity>().ok()? * 1000).rounded_up() as f64 / 1000.0);
        let stated = (self.settings.read_key("ROLE.cpu.cores", factor))
            .or_else(|| self.read_field(&["resources.requests.cpu", "resources.limits.cpu"], cores))
            .or_else(|| self.read_field(&["resource.cpu"], factor))
            .or_else(|| self.settings.read_key("kubernetes.ROLE.cpu.amount", factor))
            .or_else(|| self.settings.read_key("kubernetes.ROLE.cpu", factor));
        match stated.filter(|cpu| *cpu > 0.0) {
            Some(cpu) => cpu,
            None if self.is_job_manager() => 1.0,
            None => self.slots().unwrap_or(1).into(),
        }
    }

    /// Flink asks for the size of its whole process.
    fn memory_mebibytes(&mut self) -> Option<i64> {
        let size = (self.read_field(
            &["resources.requests.memory", "resources.limits.memory"],
            quantity_mebibytes,
        ))
        .or_else(|| self.read_field(&["resource.memory"], flink_operator_mebibytes))
        .or_else(|| {
            self.settings
                .read_key("ROLE.memory.process.size", flink_mebibytes)
        })
        .or_else(|| self.process_around_flinks_own_memory());
        if size.is_none() {
            self.settings
                .cannot_read(format!("spec.{}.resource.memory is missing", self.role));
        }
        size
    }

    /// The process also holds the JVM's metaspace, and an overhead that is a share of the whole.
    fn process_around_flinks_own_memory(&mut self) -> Option<i64> {
        let own = self
            .settings
            .read_key("ROLE.memory.flink.size", flink_mebibytes)?;
        let mut size_or = |key, default| {
            self.settings
                .read_key(key, flink_mebibytes)
                .unwrap_or(default)
        };
        let without_overhead = own.saturating_add(size_or("ROLE.memory.jvm-metaspace.size", 256));
        let least = size_or("ROLE.memory.jvm-overhead.min", 192);
        let most = size_or("ROLE.memory.jvm-overhead.max", 1024);
        let share = self
            .settings
            .read_key("ROLE.memory.jvm-overhead.fraction", factor)
            .unwrap_or(0.1);
        let overhead_bytes = without_overhead as f64 * MEBIBYTE as f64 * share / (1.0 - share);
        Some(
            without_overhead
                .saturating_add((overhead_bytes as i64 / MEBIBYTE).min(most).max(least)),
        )
    }

    fn limits(&mut self, cpu: f64, memory: Option<i64>) -> Map<String, Value> {
        let mut limit_factor = |resource: &str| {
            self.settings
                .read_key(&format!("kubernetes.ROLE.{resource}.limit-factor"), factor)
                .unwrap_or(1.0)
        };
        let mut limits = Map::new();
        limits.insert(
            "cpu".into(),
            format!("{:.3}", cpu * limit_factor("cpu")).into(),
        );
        let memory = memory.map(|size| (size as f64 * limit_factor("memory")) as i64);
        limits.extend(memory.map(|size| ("memory".into(), format!("{size}Mi").into())));
        limits
    }

    /// Returns the resources whose request and limit are the same, such as GPUs.
    fn other_resources(&mut self) -> Map<String, Value> {
        let mut resources = Map::new();
        for list in ["limits", "requests"] {
            let stated = self.spec[self.role]["resources"][list]
                .as_object()
                .into_iter()
                .flatten();
            let others = stated.filter(|(name, _)| !matches!(name.as_str(), "cpu" | "memory"));
            resources.extend(others.map(|(name, amount)| (name.clone(), amount.clone())));
        }
        let storage = self.read_field(&["resource.ephemeralStorage"], quantity);
        resources.extend(storage.map(|amount| ("ephemeral-storage".into(), amount)));
        let external = self
            .settings
            .text(&[Key("external-resources")])
            .filter(|_| !self.is_job_manager());
        for name in external.iter().flat_map(|names| names.split(';')) {
            let key = |ending: &str| format!("external-resource.{}.{ending}", name.trim());
            if let Some(resource) = self.settings.text(&[Key(&key("kubernetes.config-key"))]) {
                let amount = self.settings.read(&[Key(&key("amount"))], quantity);
                resources.extend(amount.map(|amount| (resource, amount)));
            }
        }
        resources
    }
}

/// Reads a list such as `source:2,sink:8`.
fn largest_override(overrides: &str) -> Option<u32> {
    let entries = overrides.trim_matches(['{', '}']).split(',');
    entries
        .filter_map(|entry| whole_number(entry.rsplit_once(':')?.1.trim_matches([' ', '\'', '"'])))
        .max()
}
