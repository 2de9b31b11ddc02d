"""The questionnaire's pages. They, and their addresses, know sides and positions but no method."""

from pathlib import Path

from flask import Flask, abort, g, redirect, render_template, request, send_file
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from intraop.survey.store import QUESTIONS, SIDES, Survey

MAX_REQUEST_BYTES = 10_000
TITLES = (
    "Junior doctor",
    "Attending surgeon",
    "Associate senior surgeon",
    "Senior surgeon",
    "Other",
)
_MAX_YEARS = 70
_WORDING = {
    "accuracy": "Which view shows the place where the surgeon needs to look more accurately?",
    "stability": "Which view is steadier?",
    "zoom": "Which view has the more suitable zoom?",
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; media-src blob:; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


def create_app(folder: Path | str) -> Flask:
    """The WSGI application. Its links are relative, so a proxy may serve it under any prefix."""
    survey = Survey(folder)
    survey.check_clips()
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.jinja_env.globals.update(questions=_WORDING, sides=SIDES)

    @app.before_request
    def find_respondent() -> None:
        if request.endpoint != "static":
            token = (request.view_args or {}).pop("token", "")
            g.respondent = survey.respondent(token) or abort(
                404, "Please open the whole link from your invitation."
            )

    @app.get("/s/<token>")
    def add_slash() -> Response:  # mail programs drop a link's last slash
        return redirect(f"{request.path.rpartition('/')[2]}/")

    @app.get("/s/<token>/")
    def page() -> str:
        respondent = g.respondent
        if respondent.version is None:
            return render_template("register.html", titles=TITLES, max_years=_MAX_YEARS)
        if respondent.answered < respondent.pairs:
            position = respondent.answered + 1
            return render_template("pair.html", position=position, pairs=respondent.pairs)
        text = "All your answers are saved. You can close this page."
        return render_template("message.html", heading="Thank you", text=text)

    @app.post("/s/<token>/register")
    def register() -> Response:
        years, title = request.form.get("experience_years", -1, int), request.form.get("title", "")
        if not 0 <= years <= _MAX_YEARS or title not in TITLES:
            abort(400, f"Please give whole years, from 0 to {_MAX_YEARS}, and choose a title.")
        survey.register(g.respondent, years, title)
        return redirect("./", 303)

    @app.post("/s/<token>/answer")
    def answer() -> Response:
        position = request.form.get("position", 0, int)
        check_reached(position)
        chosen = {question: request.form.get(question, "") for question in QUESTIONS}
        if not set(chosen.values()) <= set(SIDES):
            abort(400, "Please choose left or right for all three questions.")
        if not survey.answer(g.respondent, position, chosen):
            abort(409, "You have answered this pair before, and your first answers stand.")
        return redirect("./", 303)

    @app.get("/s/<token>/<int:position>-<any(left, right):side>.mp4")
    def clip(position: int, side: str) -> Response:
        check_reached(position)
        path = survey.clip(g.respondent, position, side)
        response = send_file(path, download_name="clip.mp4", conditional=False, etag=False)
        del response.headers["Last-Modified"]
        return response

    def check_reached(position: int) -> None:
        if not 1 <= position <= min(g.respondent.answered + 1, g.respondent.pairs):
            abort(404, "You have not reached this pair.")

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[str, int]:
        code = error.code or 500
        text = error.description if code < 500 else "That was not saved. Please try again later."
        back = "respondent" in g
        return render_template("message.html", heading="Sorry", text=text, back=back), code

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app
