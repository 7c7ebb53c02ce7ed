//! The real provider's processes for one command of the tool.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::grpc::Client;
use crate::environment::{Variables, variables};
use crate::process::{self, GRACE, ToolRunner};

/// No secret: it only tells a provider that no person has started it by mistake.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// What a provider prints once it serves. It blocks unless someone reads that.
const PRINTED: &str = "/plugin.GRPCStdio/StreamStdio";
/// The tools' own limits, for a start and for the lines of a crash.
const START: Duration = Duration::from_mins(1);
const CRASH_LINES: usize = 100;

pub struct Processes {
    program: PathBuf,
    directory: PathBuf,
    variables: Variables,
    /// Each with the lines of its crash.
    started: Mutex<Vec<(Child, JoinHandle<Vec<String>>)>>,
    /// It has had no call that changes a provider.
    unconfigured: Mutex<Option<Arc<Client>>>,
}

impl Processes {
    /// They get the tool's present environment. None starts until it is asked for.
    pub fn new(tool: &ToolRunner, program: &Path, sockets: &Path) -> Self {
        let mut all = tool.environment.borrow().variables();
        all.extend(variables([
            ("TF_PLUGIN_MAGIC_COOKIE", COOKIE),
            ("PLUGIN_PROTOCOL_VERSIONS", "5"),
            ("PLUGIN_UNIX_SOCKET_DIR", &sockets.to_string_lossy()),
            // It would write a trace of everything, for the tool to throw away.
            ("TF_LOG_SDK", "off"),
        ]));
        Self {
            program: program.to_owned(),
            directory: tool.directory.clone(),
            variables: all,
            started: Mutex::default(),
            unconfigured: Mutex::default(),
        }
    }

    /// For one call that changes nothing. Hold it until the call ends.
    pub async fn shared(&self) -> anyhow::Result<Arc<Client>> {
        let mut unconfigured = self.unconfigured.lock().await;
        let client = match unconfigured.clone() {
            Some(client) => client,
            None => self.start().await?,
        };
        Ok(Arc::clone(unconfigured.insert(client)))
    }

    /// One that nobody else holds or will be given.
    pub async fn own(&self) -> anyhow::Result<Arc<Client>> {
        let idle = self.unconfigured.lock().await.take_if(|client| Arc::strong_count(client) == 1);
        match idle {
            Some(client) => Ok(client),
            None => self.start().await,
        }
    }

    async fn start(&self) -> anyhow::Result<Arc<Client>> {
        let mut started = self.started.lock().await;
        let mut child = process::command(&self.program, &self.directory, &self.variables).spawn()?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("it has no output")?;
        started.push((child, tokio::spawn(crash(stderr))));
        drop(started);

        let (mut stdout, mut greeting) = (BufReader::new(stdout), String::new());
        timeout(START, stdout.read_line(&mut greeting)).await??;
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        let ["1", "5", "unix", socket, "grpc", ..] = greeting.trim().split('|').collect::<Vec<_>>()[..]
        else {
            anyhow::bail!("it did not start with version 5 of the plugin protocol");
        };
        let client = Client::connect(Path::new(socket)).await?;
        client.drain(PRINTED).await?;
        Ok(Arc::new(client))
    }

    /// Kills them with all that they have started, and logs their crashes.
    pub async fn end(&self, tool: &ToolRunner) {
        let started = std::mem::take(&mut *self.started.lock().await);
        for (child, _) in &started {
            process::kill_group(child);
        }
        for (mut child, crash) in started {
            let _ = child.wait().await;
            if let Ok(Ok(lines)) = timeout(GRACE, crash).await
                && !lines.is_empty()
            {
                tool.note(&format!("weir: {} crashed:\n{}", self.program.display(), lines.join("\n")));
            }
        }
    }
}

/// What comes before is the provider's own log, which quotes requests and so may hold secrets.
async fn crash(stderr: ChildStderr) -> Vec<String> {
    let (mut lines, mut kept) = (BufReader::new(stderr).split(b'\n'), Vec::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        let is_first = line.starts_with(b"panic: ") || line.starts_with(b"fatal error: ");
        let is_later = !kept.is_empty() && !line.starts_with(b"{");
        if (is_first || is_later) && kept.len() < CRASH_LINES {
            kept.push(String::from_utf8_lossy(&line).into_owned());
        }
    }
    kept
}
