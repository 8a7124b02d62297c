// Tells when any dashboard has drawn its charts, by counting the curves stroked on each canvas.

let [segments, curves, waiting] = [0, new Map(), null];
const pen = CanvasRenderingContext2D.prototype;
const { beginPath, lineTo, stroke } = pen;

pen.beginPath = function () {
  segments = 0;
  beginPath.call(this);
};
pen.lineTo = function (x, y) {
  segments++;
  lineTo.call(this, x, y);
};
pen.stroke = function (...path) {
  stroke.apply(this, path);
  if (segments < 3 || path.length) return;
  curves.set(this.canvas, (curves.get(this.canvas) ?? 0) + 1);
  waiting?.();
};

/** The page's clock once that many charts, with that many curves each, are on the screen. */
window.drawn = (charts, each) =>
  new Promise((done) => {
    curves = new Map();
    waiting = () => {
      if ([...curves.values()].filter((count) => count >= each).length < charts) return;
      waiting = null;
      requestAnimationFrame(() => setTimeout(() => done(performance.now())));
    };
  });
