// Keeps the page in step with its address: `#gain` is a chapter, and `#episodes?FILTERS` the browser.

const KEYS = [
  ["j k", "next and previous episode"],
  ["h l", "other episodes on this task"],
  ["/", "search"],
  ["Esc", "close the episode"],
];

const browsing = () => /^#episodes(\?|$)/.test(location.hash);
const currentState = () => new URLSearchParams(browsing() ? location.hash.slice("#episodes?".length) : "");

function address(changes) {
  const state = currentState();
  for (const [name, value] of Object.entries(changes)) value ? state.set(name, value) : state.delete(name);
  return `#episodes?${state}`;
}

const link = (row) => address({ of: row?.arm, episode: row?.id });

async function readListing() {
  const { rows, arms, rules } = await decode("listing");
  const repeated = new Set(rows.filter((row) => row.repeat > 1).map((row) => row.arm));
  const byChunk = [];
  for (const row of rows) {
    row.repeated = repeated.has(row.arm);
    (byChunk[row.chunk] ??= []).push(row);
  }
  return { rows, byChunk, arms: new Map(arms.map((arm) => [arm.name, arm])), rules: new Map(rules) };
}

class Browser {
  list = new EpisodeList(link);

  constructor(listing) {
    this.listing = listing;
    show(byId("filters"), filterControls(listing)).addEventListener("input", ({ target }) => {
      const value = target.type === "checkbox" ? target.checked && "1" : target.value;
      history.replaceState(null, "", address({ [target.name]: value }));
      this.update();
    });
    document.addEventListener("keydown", (event) => this.press(event));
  }

  async update() {
    const state = currentState();
    for (const control of byId("filters").querySelectorAll("[name]")) {
      const value = state.get(control.name) ?? "";
      if (control.type === "checkbox") control.checked = Boolean(value);
      else if (control.value !== value) control.value = value;
      control.classList.toggle("set", Boolean(value));
    }
    await Promise.all([this.filter(state), this.open(state.get("of"), state.get("episode"))]);
  }

  async filter(state) {
    const asked = JSON.stringify(["q", "text", ...Object.keys(FILTERS)].map((name) => state.get(name)));
    if (asked === this.asked) return;
    this.asked = asked;
    const search = (this.search = {});
    const going = (share) =>
      search === this.search && show(byId("matches"), `Searching… ${Math.floor(100 * share)}%`);
    const matches = await matching(this.listing, state, going);
    if (search !== this.search) return;
    this.list.replace(matches);
    show(byId("matches"), `${whole(matches.length)} of ${plural(this.listing.rows.length, "episode")}`);
    this.list.mark(this.row);
    // The links to the other arms carry the filters with them.
    if (this.chunk) this.draw();
  }

  async open(arm, id) {
    const row = this.listing.rows.find((each) => each.id === id && (arm === null || each.arm === arm));
    if (row && row === this.row) return;
    Object.assign(this, { row, chunk: null });
    byId("browser").classList.toggle("reading", id !== null);
    this.list.mark(this.row);
    if (!row) return show(byId("episode"), this.welcome(id));
    const chunk = await Chunk.open(row.chunk).catch(() => null);
    if (row !== this.row) return;
    if (!chunk) return show(byId("episode"), h("p.caveat", "This part of the file is damaged: write the page again."));
    this.chunk = chunk;
    this.draw();
    byId("episode").scrollTo(0, 0);
    if (browsing()) window.scrollTo(0, 0);
  }

  draw() {
    show(byId("episode"), episodeView(this.listing, this.row, this.chunk, link));
  }

  welcome(id) {
    return [
      h("a.back", { href: link(null) }, "← All episodes"),
      id === null ? h("p", "Choose an episode.") : h("p.caveat", `This report has no episode ${id}.`),
      KEYS.map(([keys, action]) => h("p.note", keys.split(" ").map((key) => [h("kbd", key), " "]), action)),
    ];
  }

  press(event) {
    if (!browsing() || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("#query, select")) {
      if (event.key === "Escape" || (event.key === "Enter" && event.target.id === "query")) {
        event.preventDefault();
        byId("episode").focus();
      }
      return;
    }
    const step = (rows, by) => {
      const next = rows[rows.includes(this.row) ? rows.indexOf(this.row) + by : 0];
      if (next) go(next);
    };
    const go = (row) => {
      history.pushState(null, "", link(row));
      this.update();
    };
    const siblings = this.listing.byChunk[this.row?.chunk] ?? [];
    const action = {
      j: () => step(this.list.rows, 1),
      k: () => step(this.list.rows, -1),
      l: () => step(siblings, 1),
      h: () => step(siblings, -1),
      "/": () => byId("query").select(),
      Escape: () => this.row && go(null),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

const episodeBrowser = readListing().then((listing) => new Browser(listing));

async function route() {
  const wasHidden = byId("results").hidden;
  byId("results").hidden = browsing();
  byId("browser").hidden = !browsing();
  document.body.classList.toggle("browsing", browsing());
  if (!browsing() && wasHidden) byId(location.hash.slice(1))?.scrollIntoView();
  const browser = await episodeBrowser;
  if (browsing()) await browser.update();
  document.documentElement.dataset.ready = "true";
}

byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
});
window.addEventListener("hashchange", route);
route();
