//! The commands find their way to the cluster as kubectl does.

use podgroup_e2e::{binary, cluster, free_address, parse_yaml};
use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;
use tempfile::NamedTempFile;

/// Starts a proxy that tunnels every request to `server`. Returns its URL, and the head of each request.
fn start_proxy(server: String) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://user:secret@{}", listener.local_addr().unwrap());
    let (sender, heads) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let _ = sender.send(lines.take_while(|line| !line.is_empty()).collect());
            let server = TcpStream::connect(&server).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for [from, to] in [[&client, &server], [&server, &client]] {
                let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (url, heads)
}

fn can_list(kubeconfig: &Value, environment: &[(&str, &str)]) -> bool {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    let files = format!("{0}.absent:{0}", file.path().display());
    let mut list = Command::new(binary());
    list.args(["list", "--config=/dev/null"])
        .env_clear()
        .env("KUBECONFIG", files);
    list.envs(environment.iter().copied())
        .status()
        .unwrap()
        .success()
}

#[test]
fn kubeconfig_and_the_proxy_variables_mean_what_they_do_to_kubectl() {
    let direct = parse_yaml(&std::fs::read(&cluster().kubeconfig).unwrap()).remove(0);
    let server = direct["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let (proxy, heads) = start_proxy(server.trim_start_matches("https://").into());
    let with = |key: &str, value: &str| {
        let mut kubeconfig = direct.clone();
        kubeconfig["clusters"][0]["cluster"][key] = value.into();
        kubeconfig["clusters"][0]["cluster"]["tls-server-name"] = "kubernetes".into();
        kubeconfig
    };
    let closed = format!("http://{}", free_address());
    assert!(can_list(&direct, &[]), "a missing file is passed over");
    assert!(
        can_list(&direct, &[("HTTPS_PROXY", &closed)]),
        "loopback is never proxied"
    );

    // Only the proxy is ever given this name.
    let remote = with("server", "https://cluster.test:6443");
    assert!(can_list(
        &remote,
        &[("HTTPS_PROXY", &proxy), ("NO_PROXY", "other.test,")]
    ));
    let head = heads.try_iter().last().unwrap();
    assert!(
        head.starts_with("CONNECT cluster.test:6443") && head.contains("Basic dXNlcjpzZWNyZXQ="),
        "{head}"
    );

    assert!(can_list(&with("proxy-url", &proxy), &[("NO_PROXY", "*")]));
    assert!(
        heads.try_recv().is_ok(),
        "a kubeconfig's own proxy is always used"
    );
}
