// The list of matching episodes. Only a stretch of it is drawn, since thousands of rows take seconds to lay out.

const ROWS_AT_ONCE = 200;

class EpisodeList {
  rows = [];
  links = new Map();

  constructor(link) {
    this.link = link;
    byId("earlier").addEventListener("click", () => {
      const top = this.rows[this.start];
      this.draw(this.start - ROWS_AT_ONCE, this.end);
      this.links.get(top).scrollIntoView({ block: "center" });
    });
    byId("more").addEventListener("click", () => this.draw(this.start, this.end + ROWS_AT_ONCE));
  }

  replace(rows) {
    this.rows = rows;
    this.draw(0, ROWS_AT_ONCE);
    byId("finder").scrollTo(0, 0);
  }

  draw(start, end) {
    this.start = Math.max(start, 0);
    this.end = Math.min(end, this.rows.length);
    const rows = this.rows.slice(this.start, this.end);
    this.links = new Map(rows.map((row) => [row, this.rowView(row)]));
    const heading = (row, index) => row.chunk !== rows[index - 1]?.chunk && h("div.task", row.task);
    const { scrollTop } = byId("finder");
    show(byId("list"), rows.map((row, index) => h("li", heading(row, index), this.links.get(row))));
    byId("finder").scrollTop = scrollTop;
    byId("earlier").hidden = this.start === 0;
    byId("more").hidden = this.end === this.rows.length;
  }

  rowView(row) {
    const flip = row.flip && h("span.count", { title: FLIPS[row.flip] }, row.flip === "won" ? "↑" : "↓");
    const attributes = { href: this.link(row), "aria-current": row === this.current ? "true" : undefined };
    return h("a", attributes, h("span.arm", armName(row), " ", flip), rowBadges(row));
  }

  /** Shows which episode is open, and brings its row into view. */
  mark(row) {
    this.links.get(this.current)?.removeAttribute("aria-current");
    this.current = row;
    const index = this.rows.indexOf(row);
    if (index < 0) return;
    if (!this.links.has(row)) this.draw(index - ROWS_AT_ONCE / 2, index + ROWS_AT_ONCE / 2);
    const view = this.links.get(row);
    view.setAttribute("aria-current", "true");
    const [place, frame] = [view, byId("finder")].map((element) => element.getBoundingClientRect());
    if (place.top < frame.top || place.bottom > frame.bottom) view.scrollIntoView({ block: "center" });
  }
}
