//! A project in a temporary folder, and the binary serving it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

const SOURCES: &str = "sources:\n  main: { engine: sqlite, path: data.sqlite }\n";

/// Five sales in March 2024, in the table `sales`.
pub const SALES_ROWS: &str = "
    CREATE TABLE sales (at TEXT, customer TEXT, city TEXT, amount INTEGER);
    INSERT INTO sales VALUES
        ('2024-03-01 09:00:00', 'acme', 'Oslo', 10), ('2024-03-01 17:30:00', 'acme', '北京', 20),
        ('2024-03-02 08:00:00', 'bolt', 'Oslo', 300), ('2024-03-04 12:00:00', 'bolt', 'Lima', 400),
        ('2024-03-04 13:00:00', 'acme', NULL, 5);";

pub const SALES_VIEW: &str = "topic: sales
dimensions: { customer: {}, city: {} }
metrics:
  orders: { type: integer, merge: sum }
  revenue: { type: integer, merge: sum }
  per_order: { formula: revenue / orders }
tables:
  raw:
    source: main
    from: sales
    time: { column: at, type: instant }
    granularity: 1s
    sparse: true
    dimensions: [customer, city]
    metrics: { orders: count(*), revenue: sum(amount) }
";

/// A query for the revenue of March 2024, with `more` keys, or others in their place.
pub fn march(more: Value) -> Value {
    let interval = json!({ "start": "2024-03-01", "end": "2024-03-31" });
    let mut query = json!({ "type": "query", "topic": "sales", "interval": interval, "metrics": ["revenue"] });
    query.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    query
}

pub struct Project(TempDir);

impl Project {
    /// Its source `main` is the SQLite file that [`sql`](Self::sql) writes.
    pub fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.config("").sql("PRAGMA user_version = 1");
        project
    }

    /// With the topic `sales`.
    pub fn sales() -> Self {
        let project = Self::new();
        project.sql(SALES_ROWS).write("views/sales.yaml", SALES_VIEW);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    /// Writes the config: its sources, and then `more`, which may begin with more sources.
    pub fn config(&self, more: &str) -> &Self {
        self.write("metricgate.yaml", format!("{SOURCES}{more}\n"))
    }

    pub fn sql(&self, statements: &str) -> &Self {
        rusqlite::Connection::open(self.path("data.sqlite")).unwrap().execute_batch(statements).unwrap();
        self
    }

    /// The binary, in the project's folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_metricgate"));
        command.args(arguments).current_dir(&self.0).env_remove("RUST_LOG").env_remove("METRICGATE_CONFIG");
        command.stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// The project must outlive its server.
    pub fn serve(&self) -> Server {
        self.serve_with(("RUST_LOG", "info"))
    }

    pub fn serve_with(&self, (variable, value): (&str, &str)) -> Server {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        command.env(variable, value);
        Server::start(command)
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap(), out, err }
    }
}

/// Killed when it is dropped.
pub struct Server {
    pub process: Child,
    pub address: String,
    log: tempfile::NamedTempFile,
}

impl Server {
    /// For a process that does not listen.
    pub fn spawn(mut command: Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let process = command.stdout(Stdio::null()).stderr(File::create(&log).unwrap()).spawn().unwrap();
        Self { process, address: String::new(), log }
    }

    pub fn start(command: Command) -> Self {
        let mut server = Self::spawn(command);
        let url = regex::Regex::new(r#"listening.*://([\d.:]+)""#).unwrap();
        server.address = eventually("the server listens", || {
            assert!(server.process.try_wait().unwrap().is_none(), "the server ended:\n{}", server.log());
            url.captures(&server.log()).map(|found| found[1].to_owned())
        });
        server
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    /// One of the server's own metrics, by its name and labels. One that is absent is 0.
    pub fn metric(&self, name: &str) -> u64 {
        let (text, prefix) = (self.get("/metrics").text(), format!("metricgate_{name} "));
        text.lines().find_map(|line| line.strip_prefix(&prefix)).map_or(0, |value| value.parse().unwrap())
    }

    pub fn query(&self, request: &Value) -> Reply {
        self.send("POST", "/v1/query", &[], &request.to_string())
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        Reply::read(self.begin(method, path, headers, body))
    }

    /// Sends a request, and leaves its answer unread.
    pub fn begin(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> TcpStream {
        let host = (!headers.iter().any(|(name, _)| *name == "Host")).then_some(("Host", &*self.address));
        let headers: String = headers.iter().chain(&host).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head =
            format!("{method} {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n{headers}", body.len());
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(format!("{head}\r\n{body}").as_bytes()).unwrap();
        stream
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}

pub struct Reply {
    pub status: u16,
    head: String,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn read(mut stream: impl Read) -> Self {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let split = bytes.windows(4).position(|four| four == b"\r\n\r\n").expect("an answer");
        let head = String::from_utf8(bytes[..split].to_vec()).unwrap();
        let mut reply = Self { status: head[9..12].parse().unwrap(), head, body: bytes[split + 4..].to_vec() };
        if reply.header("transfer-encoding").is_some() {
            reply.body = unchunked(&reply.body);
        }
        reply
    }

    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{}: not JSON: {}", self.status, self.text()))
    }

    /// Each row as a list of its values.
    #[track_caller]
    pub fn rows(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        rows_of(&self.json())
    }

    /// The status and the problem's `code`.
    pub fn problem(&self) -> (u16, String) {
        (self.status, self.json()["code"].as_str().unwrap_or_default().to_owned())
    }
}

pub fn rows_of(answer: &Value) -> Value {
    let rows = answer["rows"].as_array().unwrap().iter();
    rows.map(|row| row.as_object().unwrap().values().cloned().collect::<Value>()).collect()
}

fn unchunked(mut rest: &[u8]) -> Vec<u8> {
    let mut body = Vec::new();
    loop {
        let line = rest.iter().position(|byte| *byte == b'\r').expect("the last chunk");
        let size = usize::from_str_radix(str::from_utf8(&rest[..line]).unwrap(), 16).unwrap();
        if size == 0 {
            return body;
        }
        body.extend(&rest[line + 2..][..size]);
        rest = &rest[line + size + 4..];
    }
}

/// Waits for something that happens in the background. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
