// What the reader has chosen lives in the query string, so that a link shows the same view.
const address = {
  query: new URLSearchParams(location.search),

  get(name) {
    return this.query.get(name) ?? "";
  },

  set(name, value) {
    if (value) this.query.set(name, value);
    else this.query.delete(name);
    const url = new URL(location.href);
    url.search = this.query;
    try {
      history.replaceState(null, "", url);
    } catch {
      // A sandboxed preview has no address to change. The choice still holds.
    }
  },
};
