//! A scripted HiveServer2, for faults and for what needs a cluster, and a ResourceManager after Hadoop's REST docs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{get, put};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::engine::hive::thrift::{Fields, Message, REPLY, Walker, sized};

pub const PASSWORD: &str = "secret";
pub const RUNNING: i32 = 1;
pub const FINISHED: i32 = 2;
pub const STRING_TYPE: i32 = 7;

pub enum Answer {
    With(Fields),
    After(Duration, Fields),
    HangUp,
}

/// What the servers were asked, in order.
#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<Vec<(String, String)>>>);

impl Calls {
    fn add(&self, method: &str, text: String) -> usize {
        let mut calls = self.0.lock().unwrap();
        calls.push((method.to_owned(), text));
        calls.iter().filter(|call| call.0 == method).count() - 1
    }

    /// The requests of one method, as lossy text.
    pub fn of(&self, method: &str) -> Vec<String> {
        self.0.lock().unwrap().iter().filter(|call| call.0 == method).map(|call| call.1.clone()).collect()
    }

    pub fn order(&self, methods: &[&str]) -> Vec<String> {
        let calls = self.0.lock().unwrap();
        calls.iter().map(|call| call.0.clone()).filter(|method| methods.contains(&method.as_str())).collect()
    }

    pub async fn wait_for(&self, method: &str, count: usize) {
        super::eventually(|| self.of(method).len() >= count).await;
    }

    /// The YARN tag of each session that asked for one.
    pub fn tags(&self) -> Vec<String> {
        let tag = regex::Regex::new("metricgate-[-a-z0-9]+-[0-9a-f]{32}").unwrap();
        self.of("OpenSession").iter().filter_map(|request| Some(tag.find(request)?.as_str().to_owned())).collect()
    }
}

pub struct Call<'a> {
    /// A fetch of the log is `FetchLog`.
    pub method: &'a str,
    /// How many calls of this method came before.
    pub turn: usize,
    pub text: &'a str,
    pub max_rows: usize,
}

pub fn success() -> Fields {
    Fields::default().fields(1, &Fields::default().i32(1, 0))
}

pub fn refusal(message: &str) -> Option<Answer> {
    Some(Answer::With(Fields::default().fields(1, &Fields::default().i32(1, 3).binary(5, message))))
}

pub fn state(state: i32) -> Fields {
    success().i32(2, state)
}

pub fn operation() -> Fields {
    success().fields(2, &handle().bool(3, true))
}

fn handle() -> Fields {
    Fields::default().fields(1, &Fields::default().binary(1, [1; 16]).binary(2, [2; 16]))
}

/// One column, named `word`.
pub fn schema(type_id: i32) -> Fields {
    let entry = Fields::default().fields(1, &Fields::default().i32(1, type_id));
    let column = Fields::default().binary(1, "word").fields(2, &Fields::default().structs(1, [entry]));
    success().fields(2, &Fields::default().structs(1, [column]))
}

pub fn row_set(words: &[impl AsRef<[u8]>]) -> Fields {
    let column = Fields::default().fields(7, &Fields::default().texts(1, words).binary(2, []));
    Fields::default().structs(3, [column])
}

pub fn page(words: &[impl AsRef<[u8]>]) -> Option<Answer> {
    Some(Answer::With(success().bool(2, false).fields(3, &row_set(words))))
}

/// Where the script gives no answer, a statement ends at once with the rows `a`, `b` and `c` on two pages.
fn usual(call: &Call<'_>) -> Option<Answer> {
    Some(Answer::With(match (call.method, call.turn % 3) {
        ("OpenSession", _) => success().i32(2, 5).fields(3, &handle()),
        ("ExecuteStatement", _) => operation(),
        ("GetOperationStatus", _) => state(FINISHED),
        ("GetResultSetMetadata", _) => schema(STRING_TYPE),
        ("FetchResults", 0) => return page(&["a", "b"]),
        ("FetchResults", 1) => return page(&["c"]),
        ("FetchResults" | "FetchLog", _) => return page(&[""; 0]),
        _ => success(),
    }))
}

pub async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

pub async fn hive(sasl: bool, script: impl Fn(&Call<'_>) -> Option<Answer> + Send + Sync + 'static) -> (u16, Calls) {
    let ((listener, port), calls, script) = (listen().await, Calls::default(), Arc::new(script));
    let seen = calls.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (seen, script) = (seen.clone(), script.clone());
            tokio::spawn(async move { serve(socket, sasl, &seen, &*script).await });
        }
    });
    (port, calls)
}

async fn read_sized(socket: &mut TcpStream) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; socket.read_u32().await? as usize];
    socket.read_exact(&mut bytes).await.map(|_| bytes)
}

async fn serve(
    mut socket: TcpStream,
    sasl: bool,
    calls: &Calls,
    script: &(dyn Fn(&Call<'_>) -> Option<Answer> + Sync),
) -> std::io::Result<()> {
    if sasl {
        assert_eq!((socket.read_u8().await?, read_sized(&mut socket).await?), (1, b"PLAIN".to_vec()));
        assert_eq!(socket.read_u8().await?, 2);
        let login = String::from_utf8(read_sized(&mut socket).await?).unwrap();
        calls.add("login", login.clone());
        if login != format!("\0reader\0{PASSWORD}") {
            let reason = format!("Error validating the login {}", login.replace('\0', " "));
            return socket.write_all(&[&[3][..], &sized(reason.as_bytes())].concat()).await;
        }
        socket.write_all(&[5, 0, 0, 0, 0]).await?;
    }
    loop {
        let mut bytes = if sasl { read_sized(&mut socket).await? } else { Vec::new() };
        let mut walker = Walker::message();
        while walker.end(&bytes).unwrap().is_none() {
            bytes.push(socket.read_u8().await?);
        }
        let message = Message(bytes);
        let (request, text) = (message.body().field(1), String::from_utf8_lossy(&message.0));
        let is_log = message.method() == "FetchResults" && request.field(4).integer() == Some(1);
        let method = if is_log { "FetchLog" } else { message.method() };
        let max_rows = request.field(3).integer().unwrap_or_default() as usize;
        let call = Call { method, turn: calls.add(method, text.to_string()), text: &text, max_rows };
        let response = match script(&call).or_else(|| usual(&call)).unwrap() {
            Answer::With(response) => response,
            Answer::After(delay, response) => {
                tokio::time::sleep(delay).await;
                response
            }
            Answer::HangUp => return Ok(()),
        };
        let reply = Fields::default().fields(0, &response).into_message(REPLY, message.method());
        socket.write_all(&if sasl { sized(&reply) } else { reply }).await?;
    }
}

async fn serve_http(router: Router) -> String {
    let (listener, port) = listen().await;
    tokio::spawn(async move { axum::serve(listener, router).await });
    format!("http://127.0.0.1:{port}")
}

/// The URLs of a standby and an active manager. For the nth tag that Hive has seen, the active one lists
/// `application_n_1` as finished and `application_n_2` as running. It ignores the filter, and also lists a stranger's.
pub async fn yarn(calls: &Calls) -> Vec<String> {
    let (listed, killed) = (calls.clone(), calls.clone());
    let list = async move |Query(query): Query<HashMap<String, String>>| {
        listed.add("list", query["applicationTags"].clone());
        let app = |id: String, state, tags| json!({ "id": id, "state": state, "applicationTags": tags });
        let mut apps = vec![app("application_9_9".to_owned(), "RUNNING", String::new())];
        for (n, tag) in listed.tags().iter().enumerate() {
            apps.push(app(format!("application_{n}_1"), "FINISHED", tag.clone()));
            apps.push(app(format!("application_{n}_2"), "RUNNING", format!("userid=reader,{tag}")));
            apps.push(app(format!("application_{n}_3"), "RUNNING", format!("{tag}0")));
        }
        Json(json!({ "apps": { "app": apps } }))
    };
    let kill = async move |Path(id): Path<String>, query: Query<HashMap<String, String>>, Json(body): Json<Value>| {
        if query.get("user.name").is_none_or(|user| user != "reader") || body != json!({ "state": "KILLED" }) {
            return (StatusCode::FORBIDDEN, Json(json!({})));
        }
        killed.add("kill", id);
        (StatusCode::ACCEPTED, Json(json!({ "state": "RUNNING" })))
    };
    let apps = Router::new().route("/ws/v1/cluster/apps", get(list));
    let active = serve_http(apps.route("/ws/v1/cluster/apps/{id}/state", put(kill))).await;
    let redirect = Redirect::temporary(&format!("{active}/ws/v1/cluster/apps"));
    vec![serve_http(Router::new().fallback(async move || redirect.clone())).await, active]
}
