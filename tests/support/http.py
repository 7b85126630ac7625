"""Reading a server's refusals."""


def refused(response, status, cause):
    """Whether a response is problem details of that status which name the cause."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return cause in response.json()["detail"]
