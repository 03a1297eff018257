//! The built binary, as a running controller or as a command.

use crate::{Client, until};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use tempfile::NamedTempFile;

pub fn binary() -> PathBuf {
    let beside_tests = || {
        std::env::current_exe()
            .unwrap()
            .ancestors()
            .nth(2)
            .unwrap()
            .join("podgroup-controller")
    };
    let path = std::env::var_os("PODGROUP_TEST_BINARY").map_or_else(beside_tests, PathBuf::from);
    assert!(
        path.exists(),
        "{path:?} is missing; run hack/test, or cargo build first"
    );
    path
}

/// Returns a free loopback address. Its port is below those that the kernel gives to outgoing connections, so it stays free.
pub fn free_address() -> String {
    let mut candidates =
        std::iter::repeat_with(|| format!("127.0.0.1:{}", fastrand::u16(10000..20000)));
    candidates
        .find(|address| TcpListener::bind(address).is_ok())
        .unwrap()
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

/// Runs a command of the binary. It sees no kubeconfig unless `arguments` names one.
pub fn run(arguments: &[&str], input: &[u8]) -> Ran {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let mut command = Command::new(binary());
    command
        .args(arguments)
        .env_clear()
        .env("KUBECONFIG", "/dev/null")
        .current_dir(crate::in_repository("."));
    let output = command.stdin(file.reopen().unwrap()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

/// A running controller. It is killed when it is dropped, and a failing test prints the end of its log.
pub struct Process {
    child: Child,
    log: NamedTempFile,
    health: String,
    pub metrics: String,
    _client: Client,
}

impl Process {
    /// Starts a controller. It adds only flags that Volcano's controller has too, so that the benchmark can run both.
    pub fn spawn(command: &mut Command, client: Client) -> Self {
        let log = NamedTempFile::new().unwrap();
        let health = free_address();
        let metrics = free_address();
        command
            .arg("--kubeconfig")
            .arg(&client.kubeconfig)
            .args(["--enable-healthz=true", "--enable-metrics=true"]);
        command.args(["--healthz-address", &health, "--listen-address", &metrics]);
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        Self {
            child,
            log,
            health,
            metrics,
            _client: client,
        }
    }

    #[track_caller]
    pub fn ready(self) -> Self {
        until("the controller is ready", || {
            self.probe("/readyz") == Some(200)
        });
        self
    }

    pub fn probe(&self, path: &str) -> Option<u16> {
        fetch(&self.health, path)?.split(' ').nth(1)?.parse().ok()
    }

    /// Returns the sum of a metric's samples. `name` omits the prefix `podgroup_controller_`.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        self.metric_where(name, &[])
    }

    /// Returns the sum of the samples that have these labels.
    #[track_caller]
    pub fn metric_where(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let page = fetch(&self.metrics, "/metrics").unwrap();
        crate::metrics::sum(&page, &format!("podgroup_controller_{name}"), labels)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, words: &str) {
        until(&format!("the log has {words}"), || {
            self.log().contains(words)
        });
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Sends SIGTERM, and returns the exit status.
    pub fn terminate(&mut self) -> Option<i32> {
        Command::new("sh")
            .args(["-c", &format!("kill {}", self.child.id())])
            .status()
            .unwrap();
        crate::eventually("it exits", || self.child.try_wait().unwrap()).code()
    }

    pub fn cpu_seconds(&self) -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        stat.rsplit_once(") ")
            .unwrap()
            .1
            .split(' ')
            .skip(11)
            .take(2)
            .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
            .sum()
    }

    pub fn sockets(&self) -> usize {
        let files = std::fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap();
        let targets = files.filter_map(|file| file.ok()?.path().read_link().ok());
        targets
            .filter(|target| target.to_string_lossy().starts_with("socket:"))
            .count()
    }

    pub fn memory_mib(&self, field: &str) -> f64 {
        memory_mib(self.child.id(), field)
    }
}

/// Returns the memory in use (`VmRSS`) or its peak (`VmHWM`), or 0 if the process has ended.
pub fn memory_mib(process: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kib = status
        .lines()
        .find(|line| line.starts_with(field))
        .and_then(|line| line.split_whitespace().nth(1));
    kib.map_or(0.0, |kib| kib.parse::<f64>().unwrap() / 1024.0)
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "The end of the controller's log:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(4000))..]
            );
        }
    }
}

/// Returns the whole response to a GET, with its head.
pub fn fetch(address: &str, path: &str) -> Option<String> {
    let mut stream = TcpStream::connect(address).ok()?;
    let mut response = String::new();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
    stream.read_to_string(&mut response).ok().map(|_| response)
}
