//! An HTTP server on loopback that answers as a test tells it to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Server {
    /// "127.0.0.1:PORT".
    pub host: String,
    requests: Arc<Mutex<Vec<String>>>,
}

pub fn answer(status: &str, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

fn request(stream: &TcpStream) -> String {
    let mut source = BufReader::new(stream);
    let mut text = String::new();
    while !text.ends_with("\r\n\r\n") && source.read_line(&mut text).unwrap_or(0) > 0 {}
    let length = text.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let _ = source.take(length.unwrap_or(0)).read_to_string(&mut text);
    text
}

impl Server {
    /// The connection is closed once `serve` returns.
    pub fn new(serve: impl Fn(&str, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { host: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = server.requests.clone();
        let serve = Arc::new(serve);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let text = request(&stream);
                requests.lock().unwrap().push(text.clone());
                let serve = serve.clone();
                thread::spawn(move || serve(&text, &mut stream));
            }
        });
        server
    }

    pub fn replying(reply: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self::new(move |request, stream| _ = stream.write_all(reply(request).as_bytes()))
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.host)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
