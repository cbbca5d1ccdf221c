// Where the reader is on the page. Back and Forward return there; the browser cannot, as a view is drawn too late.
import {byId, patch} from './dom.js';
import {isSearching} from './search.js';

const PLACES_MAX = 200;

/** @type {Map<number, {top: number, link: string|null|undefined}>} */
const places = new Map();
let shown = {visit: 0, hash: ''};

history.scrollRestoration = 'manual';

/** Names the browser's present history entry. */
export function currentVisit() {
    if (!history.state)
        history.replaceState(shown.visit && location.hash === shown.hash ? shown.visit : Math.random(), '');
    return {visit: /** @type {number} */ (history.state), hash: location.hash};
}

/** @param {typeof shown} entry */
export function isShown({visit}) {
    return visit === shown.visit;
}

/** @type {(entry: typeof shown, content: Child) => void} */
export function show(entry, content) {
    const main = byId('view'), left = shown.visit;
    shown = entry;
    if (!left || left === entry.visit)
        return patch(main, content);

    places.set(left, {top: scrollY, link: document.activeElement?.getAttribute('href')});
    if (places.size > PLACES_MAX)
        places.delete([...places.keys()][0]);
    main.replaceChildren();
    patch(main, content);
    const {top = 0, link} = places.get(entry.visit) || {};
    scrollTo(0, top);
    if (!isSearching())
        ([...main.querySelectorAll('a')].find(each => each.getAttribute('href') === link) || main).focus({
            preventScroll: true
        });
}
