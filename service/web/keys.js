export async function keysView(show) {
  show();
}
