"""Talking to a test's own server, and reading its refusals."""

import socket

KEY = "secret"  # of the servers that ask for one


def refused(response, status, cause):
    """Whether a response is problem details of that status which name the cause."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return cause in response.json()["detail"]


def begin_upload(server, length=1000, extra=""):
    """Send an upload's headers and none of its body."""
    connection = socket.create_connection(("127.0.0.1", server.base_url.port), timeout=30)
    connection.sendall(
        f"POST /v1/images HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n{extra}"
        "Content-Type: multipart/form-data; boundary=x\r\n\r\n".encode()
    )
    return connection
