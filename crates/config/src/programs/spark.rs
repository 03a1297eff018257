//! Works out the pods of a SparkApplication, as spark-operator and Spark's own Kubernetes back end build them.
//!
//! A field of the application wins over the setting of the same meaning in `sparkConf`, except for the overhead factor.

use super::Pods;
use super::settings::Place::{Field, Key};
use super::settings::{Settings, factor, quantity, whole_number};
use super::sizes::{mebibytes, spark_mebibytes};
use crate::template::{main_container, object_at};
use serde_json::{Map, Value};

const DEFAULT_HEAP_MEBIBYTES: i64 = 1024;
const DEFAULT_MIN_OVERHEAD_MEBIBYTES: i64 = 384;
const JVM_OVERHEAD_FACTOR: f64 = 0.1;
const PYTHON_AND_R_OVERHEAD_FACTOR: f64 = 0.4;

/// `role` is `driver` or `executor`.
pub(super) fn pods(spec: &Value, role: &str) -> Pods {
    let mut reader = Reader {
        spec,
        role,
        settings: Settings::new(spec, "sparkConf", role.to_owned()),
    };
    let container_name = if reader.is_driver() {
        "spark-kubernetes-driver"
    } else {
        "spark-kubernetes-executor"
    };
    let memory = Value::from(format!("{}Mi", reader.memory_mebibytes()));
    let requests = Map::from_iter([
        ("cpu".into(), reader.cpu()),
        ("memory".into(), memory.clone()),
    ]);
    let mut template = reader.template(container_name);
    object_at(
        main_container(&mut template, container_name),
        &["resources", "limits"],
    )
    .extend(reader.limits(memory));
    Pods {
        template,
        main_container: container_name,
        requests,
        count: if reader.is_driver() {
            1
        } else {
            reader.executors()
        },
        is_count_certain: true,
        unreadable: reader.settings.unreadable,
    }
}

struct Reader<'a> {
    spec: &'a Value,
    role: &'a str,
    settings: Settings<'a>,
}

impl Reader<'_> {
    fn is_driver(&self) -> bool {
        self.role == "driver"
    }

    /// Reads a field of the role, or else a setting. Each `ROLE` in the setting's key stands for the role's name.
    fn read<T>(&mut self, field: &str, key: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (field, key) = (
            format!("{}.{field}", self.role),
            key.replace("ROLE", self.role),
        );
        self.settings.read(&[Field(&field), Key(&key)], parse)
    }

    /// Under dynamic allocation, the executors above the minimum come and go.
    fn executors(&mut self) -> u32 {
        if self.spec["dynamicAllocation"]["enabled"] == true
            || self.settings.is_true("spark.dynamicAllocation.enabled")
        {
            let places = [
                Field("dynamicAllocation.minExecutors"),
                Key("spark.dynamicAllocation.minExecutors"),
            ];
            return self
                .settings
                .read(&places, whole_number)
                .unwrap_or(0)
                .max(1);
        }
        self.read("instances", "spark.executor.instances", whole_number)
            .unwrap_or(1)
    }

    fn cpu(&mut self) -> Value {
        self.read(
            "coreRequest",
            "spark.kubernetes.ROLE.request.cores",
            quantity,
        )
        .or_else(|| self.read("cores", "spark.ROLE.cores", quantity))
        .unwrap_or("1".into())
    }

    fn memory_mebibytes(&mut self) -> i64 {
        let heap = self
            .read("memory", "spark.ROLE.memory", spark_mebibytes)
            .unwrap_or(DEFAULT_HEAP_MEBIBYTES);
        let mut parts = vec![Some(heap), Some(self.overhead_mebibytes(heap))];
        if !self.is_driver() && self.settings.is_true("spark.memory.offHeap.enabled") {
            parts.push(
                self.settings
                    .read_key("spark.memory.offHeap.size", |size| mebibytes(size, 1)),
            );
        }
        if !self.is_driver() && self.is_written_in("Python", ".py") {
            parts.push(
                self.settings
                    .read_key("spark.executor.pyspark.memory", spark_mebibytes),
            );
        }
        parts.into_iter().flatten().fold(0, i64::saturating_add)
    }

    fn overhead_mebibytes(&mut self, heap: i64) -> i64 {
        if let Some(stated) = self.read(
            "memoryOverhead",
            "spark.ROLE.memoryOverhead",
            spark_mebibytes,
        ) {
            return stated;
        }
        let default_factor = if self.is_written_in("Python", ".py") || self.is_written_in("R", ".R")
        {
            PYTHON_AND_R_OVERHEAD_FACTOR
        } else {
            JVM_OVERHEAD_FACTOR
        };
        let of_role = format!("spark.{}.memoryOverheadFactor", self.role);
        let places = [
            Key(&of_role),
            Key("spark.kubernetes.memoryOverheadFactor"),
            Field("memoryOverheadFactor"),
        ];
        let factor = self
            .settings
            .read(&places, factor)
            .unwrap_or(default_factor);
        let least = self
            .settings
            .read_key("spark.ROLE.minMemoryOverhead", spark_mebibytes);
        ((heap as f64 * factor) as i64).max(least.unwrap_or(DEFAULT_MIN_OVERHEAD_MEBIBYTES))
    }

    /// Spark goes by the main file's ending, because the operator does not tell it the `type`.
    fn is_written_in(&self, language: &str, ending: &str) -> bool {
        let file = self.spec["mainApplicationFile"]
            .as_str()
            .unwrap_or_default();
        file.ends_with(ending) || (self.spec["type"] == language && !file.ends_with(".jar"))
    }

    /// The API server copies the limit of a GPU to its request.
    fn limits(&mut self, memory: Value) -> Map<String, Value> {
        let field = format!("{}.memoryLimit", self.role);
        let stated = self
            .settings
            .text(&[Field(&field)])
            .and_then(|size| spark_mebibytes(&size));
        let mut limits = Map::new();
        limits.insert(
            "memory".into(),
            stated.map_or(memory, |size| format!("{size}Mi").into()),
        );
        limits.extend(
            (self.read("coreLimit", "spark.kubernetes.ROLE.limit.cores", quantity))
                .map(|cpu| ("cpu".into(), cpu)),
        );

        let prefix = format!("spark.{}.resource.", self.role);
        for (key, _) in self.settings.below(&prefix) {
            let Some(resource) = key.strip_suffix(".amount") else {
                continue;
            };
            let vendor_key = format!("{prefix}{resource}.vendor");
            let amount = self
                .settings
                .read(&[Key(&format!("{prefix}{key}"))], quantity);
            match self.settings.text(&[Key(&vendor_key)]) {
                Some(vendor) => {
                    limits.extend(amount.map(|amount| (format!("{vendor}/{resource}"), amount)))
                }
                None => self.settings.cannot_read(format!(
                    "{} is missing",
                    self.settings.name_of(Key(&vendor_key))
                )),
            }
        }
        if let Some(name) = self.spec[self.role]["gpu"]["name"].as_str() {
            let amount = self
                .settings
                .read(&[Field(&format!("{}.gpu.quantity", self.role))], quantity);
            limits.extend(amount.map(|amount| (name.into(), amount)));
        }
        limits
    }

    fn template(&self, container_name: &str) -> Value {
        let (role, fields) = (self.role, &self.spec[self.role]);
        let mut pod = fields["template"].clone();
        // Spark takes the first container if none has the name.
        if let Some(containers) = pod
            .pointer_mut("/spec/containers")
            .and_then(Value::as_array_mut)
            && containers.iter().all(|each| each["name"] != container_name)
            && let Some(first) = containers.first_mut()
        {
            object_at(first, &[]).insert("name".into(), container_name.into());
        }
        for (map, word) in [("labels", "label"), ("annotations", "annotation")] {
            let in_settings = self
                .settings
                .below(&format!("spark.kubernetes.{role}.{word}."));
            let entries = object_at(&mut pod, &["metadata", map]);
            entries.extend(
                in_settings
                    .into_iter()
                    .map(|(key, value)| (key, value.into())),
            );
            entries.extend(fields[map].as_object().cloned().unwrap_or_default());
        }
        let scheduler = self.settings.text(&[
            Field("batchScheduler"),
            Field(&format!("{role}.schedulerName")),
            Key(&format!("spark.kubernetes.{role}.scheduler.name")),
            Key("spark.kubernetes.scheduler.name"),
        ]);
        let priority_class = self
            .settings
            .text(&[Field(&format!("{role}.priorityClassName"))]);
        for (field, value) in [
            ("schedulerName", scheduler),
            ("priorityClassName", priority_class),
        ] {
            object_at(&mut pod, &["spec"]).extend(value.map(|value| (field.into(), value.into())));
        }
        pod
    }
}
