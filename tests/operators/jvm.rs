//! Runs Spark and Flink. A test stands in for the kubelet, and runs a driver or a JobManager from its pod's ConfigMaps.

use crate::site::Site;
use podgroup_e2e::objects::{Kind, name};
use podgroup_e2e::{cluster, eventually};
use serde_json::Value;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use tempfile::TempDir;

/// A program that is stopped, with all that it has started, when this is dropped.
pub struct Running {
    child: Child,
    files: TempDir,
}

impl Running {
    fn start(mut command: Command, files: TempDir) -> Self {
        let log = std::fs::File::create(files.path().join("log")).unwrap();
        command.current_dir(files.path()).process_group(0);
        command.stdout(log.try_clone().unwrap()).stderr(log);
        Self {
            child: command.spawn().unwrap(),
            files,
        }
    }

    fn run_to_its_end(command: Command) {
        let mut running = Self::start(command, TempDir::new().unwrap());
        assert!(running.child.wait().unwrap().success());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let group = format!("-{}", self.child.id());
        let _ = Command::new("kill").args(["-KILL", "--", &group]).output();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!(
                "{}",
                std::fs::read_to_string(self.files.path().join("log")).unwrap()
            );
        }
    }
}

fn folder_of(program: &str) -> PathBuf {
    Path::new(&std::env::var("PEER_SOURCES").unwrap()).join(program)
}

/// The environment is emptied, so that the program finds no real cluster or proxy.
fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", std::env::var("PATH").unwrap());
    command.env("KUBECONFIG", &cluster().kubeconfig);
    // These programs run for seconds, in which the optimising compiler would only cost time.
    command.env(
        "JAVA_TOOL_OPTIONS",
        "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    );
    command
}

/// Writes the files of all the ConfigMaps that a pod mounts into one folder.
fn files_of(site: &Site, pod: &Value) -> TempDir {
    let folder = TempDir::new().unwrap();
    let volumes = pod["spec"]["volumes"].as_array().unwrap().iter();
    for config_map in volumes.filter_map(|volume| volume["configMap"]["name"].as_str()) {
        let config_map = eventually("the ConfigMap exists", || {
            site.space.get(Kind("v1", "ConfigMap"), config_map)
        });
        for (file, text) in config_map["data"].as_object().unwrap() {
            std::fs::write(folder.path().join(file), text.as_str().unwrap()).unwrap();
        }
    }
    folder
}

fn spark_submit(settings: &[String]) -> Command {
    let mut command = command(folder_of("spark").join("bin/spark-submit"));
    command
        .env("SPARK_HOME", folder_of("spark"))
        .env("SPARK_LOCAL_IP", "127.0.0.1");
    command.args(settings.iter().flat_map(|setting| ["--conf", setting]));
    command
}

fn spark_master() -> String {
    format!(
        "spark.master=k8s://{}",
        std::env::var("API_SERVER").unwrap()
    )
}

/// Creates the driver's pod of an application.
pub fn submit_to_spark(site: &Site, settings: &[String]) {
    let common = [
        spark_master(),
        format!("spark.kubernetes.namespace={}", site.space.name),
        "spark.kubernetes.container.image=spark".into(),
        "spark.kubernetes.submission.waitAppCompletion=false".into(),
    ];
    let mut command = spark_submit(&[&common, settings].concat());
    command.args([
        "--deploy-mode",
        "cluster",
        "--class",
        "App",
        "local:///app.jar",
    ]);
    Running::run_to_its_end(command);
}

/// Runs a driver that does nothing but create its executors.
pub fn run_spark_driver(site: &Site, pod: &Value) -> Running {
    let files = files_of(site, pod);
    let mut settings = vec![
        spark_master(),
        format!("spark.kubernetes.driver.pod.name={}", name(pod)),
        "spark.kubernetes.submitInDriver=false".into(),
        "spark.driver.host=127.0.0.1".into(),
        "spark.driver.port=0".into(),
        "spark.driver.blockManager.port=0".into(),
        "spark.driver.memory=512m".into(),
        "spark.ui.enabled=false".into(),
        "spark.jars=".into(),
    ];
    if files.path().join("podspec-configmap-key").exists() {
        settings.push("spark.kubernetes.executor.podTemplateFile=podspec-configmap-key".into());
    }
    let program = "import pyspark, time\ncontext = pyspark.SparkContext()\ntime.sleep(3600)\n";
    std::fs::write(files.path().join("idle.py"), program).unwrap();
    let mut command = spark_submit(&settings);
    command.args([
        "--deploy-mode",
        "client",
        "--properties-file",
        "spark.properties",
        "idle.py",
    ]);
    Running::start(command, files)
}

fn flink_arguments(class: &str, settings: &[String]) -> Vec<String> {
    let class_path = format!("{}/lib/*", folder_of("flink").display());
    let settings = settings.iter().map(|setting| format!("-D{setting}"));
    let start = [
        "-cp".into(),
        class_path,
        format!("org.apache.flink.kubernetes.{class}"),
    ];
    start.into_iter().chain(settings).collect()
}

/// Creates the JobManager's Deployment of a session cluster, as `kubernetes-session.sh` does.
pub fn start_flink_session(site: &Site, settings: &[String]) {
    let configuration = TempDir::new().unwrap();
    std::fs::write(
        configuration.path().join("config.yaml"),
        format!("kubernetes.namespace: {}", site.space.name),
    )
    .unwrap();
    let mut command = command("java");
    command.env("FLINK_CONF_DIR", configuration.path());
    command.args(flink_arguments("cli.KubernetesSessionCli", settings));
    Running::run_to_its_end(command);
}

/// Runs a JobManager that creates TaskManagers for this many slots, as it would for a job.
pub fn run_job_manager(site: &Site, pod: &Value, slots: u64) -> Running {
    let files = files_of(site, pod);
    let settings = [
        format!("slotmanager.number-of-slots.min={slots}"),
        "jobmanager.rpc.address=127.0.0.1".into(),
        "jobmanager.rpc.port=0".into(),
        "rest.address=127.0.0.1".into(),
        "rest.bind-port=20000-20100".into(),
        "blob.server.port=0".into(),
    ];
    // Flink reads its TaskManagers' template from a fixed path. The mount is seen by this program alone.
    let with_template = r#"mount -t tmpfs none /opt && mkdir /opt/flink && ln -s "$PWD" /opt/flink/pod-template && exec java "$@""#;
    let mut command = command("unshare");
    command.env("FLINK_CONF_DIR", files.path());
    command.args(["--mount", "sh", "-c", with_template, "sh"]);
    command.args(flink_arguments(
        "entrypoint.KubernetesSessionClusterEntrypoint",
        &settings,
    ));
    Running::start(command, files)
}
